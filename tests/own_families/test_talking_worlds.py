"""Worlds whose user replies, and whose tools change."""

import json

import pytest

from harness_gym.envs import Briefing, HarnessEnv, Score, ToolResult, ToolSpec
from harness_gym.rollouts import replay, run_episode
from harness_gym.rollouts.replays import first_difference
from harness_gym.sft import chat_rows, other_harnesses, rerender
from harness_space import harness_set, load_space
from support.chat import assert_valid_prompt, call, tool_names
from support.playing import BASE

# Alike enough to get the same alias.
OLD = ToolSpec("old", "Press the button once.")
NEW = ToolSpec("anew", "Press the button twice.")
REQUESTS = ["FIRST: press seven times.", "SECOND: and seven more.", "THIRD: now the other one."]


class Buttons:
    source, task_ids, exact_tools = "buttons", ("t",), True
    briefing = Briefing(REQUESTS[0], (OLD,))

    def __init__(self, *unused):
        self.pressed = [[]]

    def open(self, task_id, seed):
        return Buttons()

    def call(self, call):
        self.pressed[-1].append(call.tool)
        return ToolResult("Pressed.")

    def user_reply(self, message):
        if len(self.pressed) < len(REQUESTS):
            self.pressed.append([])
            return REQUESTS[len(self.pressed) - 1]

    def current_tools(self):
        return (NEW, OLD) if len(self.pressed) == 3 else (OLD,)

    def score(self, ending):
        return Score(self.pressed == [["old"] * 7, ["old"] * 7, ["anew"]], ending.final_message)

    def close(self):
        pass


def pressing(env):
    """A script that does the work, and checks each prompt on the way."""
    moves = [*["old"] * 7, "", *["old"] * 7, "", "anew", ""]
    names = set()

    def policy(observation):
        dialogue = env.episode.dialogue
        assert_valid_prompt(observation)
        for request in REQUESTS[: len(env.episode.world.unwrapped.pressed)]:
            assert json.dumps(observation).count(request) == 1
        names.add(dialogue.tools.names["old"])
        assert len(names) == 1
        if dialogue.phase != "act":
            return "Noted."
        move = moves[dialogue.turn]
        submit = [n for n, t in env.episode.harness.settings.workflow.tools.items() if t.submits]
        if not move and submit:
            (argument,) = env.episode.harness.settings.workflow.tools[submit[0]].arguments
            return env.action_for(submit[0], **{argument: "Done."})
        return env.action_for(move) if move else "Done."

    return policy


@pytest.mark.parametrize("space", ["paper", "realistic", "randomized"])
def test_every_request_stays_in_view_and_no_name_moves(space):
    env = HarnessEnv(Buttons, space=space)
    for harness in harness_set("train", load_space(space)):
        record = run_episode(env, pressing(env), harness=harness.name, seed=0)
        assert (record.score, record.turns, record.error) == (1, 18, ""), record.traceback


def test_a_change_of_tools_begins_a_segment_and_is_in_the_record():
    env = HarnessEnv(Buttons)
    record = run_episode(env, pressing(env), harness=BASE)
    shown = [tool_names({"tools": tools}) for tools in record.tools_shown()]
    assert shown == [["old"]] * 16 + [["anew", "old"]] * 2
    assert [step.segment for step in record.steps] == [0] * 16 + [1] * 2
    assert first_difference(record, replay(env, record)) == ""


def test_sft_rows_carry_the_tools_of_their_own_stretch_under_any_harness(monkeypatch):
    monkeypatch.setattr(other_harnesses, "_STEPS_IN_A_PLAN", 20)
    env = HarnessEnv(Buttons)
    record = run_episode(env, pressing(env), harness=BASE)
    rows = chat_rows(record)
    assert [tool_names({"tools": json.loads(row["tools"])}) for row in rows] == [
        ["old"],
        ["anew", "old"],
    ]
    assert rows[1]["prompt"][-1]["content"] == REQUESTS[2]
    again = rerender(lambda: HarnessEnv(Buttons), [record], ["S2T2O2C2W2", "S1T1O1C1W1"])
    assert [each.score for each in again] == [1, 1]


def test_a_tool_cannot_be_called_before_it_is_shown():
    env = HarnessEnv(Buttons)
    env.reset(options={"harness": BASE})
    env.step(call("anew", {}))
    assert env.episode.dialogue.steps[0].calls[0].status == "unknown_tool"


def test_a_protocol_in_text_lists_the_new_tool_in_its_system_prompt():
    env = HarnessEnv(Buttons, space="realistic")
    listed = [env.reset(options={"harness": env.space.base.name.replace("P0", "P1")})[0]]
    listed += [env.step(env.action_for("submit", message="Done."))[0] for _ in range(2)]
    assert ["anew" in each["messages"][0]["content"] for each in listed] == [False, False, True]


def test_a_prompt_that_is_rebuilt_every_turn_keeps_the_requests(tmp_path):
    (space := tmp_path / "space.yaml").write_text(
        "{format: 1, extends: paper, components: {C: {C3: {context: {rebuild: '{{ task }}'}}}}}"
    )
    env = HarnessEnv(Buttons, space=space, harnesses="S0T0O0C3W0")
    env.reset()
    prompt = env.step("Done.")[0]["messages"][-1]["content"]
    assert REQUESTS[0] in prompt and REQUESTS[1] in prompt


def test_a_user_who_never_stops_meets_the_turn_limit(own):
    env = own(user=lambda task, state, message: "Go on.", score=lambda t, s, answer: len(answer))
    assert "Nobody can answer" not in json.dumps(env.first)
    assert "Nobody can answer" in json.dumps(own().first)
    results = [env.step("Yes") for _ in range(50)]
    assert results[0][0]["messages"][-1] == {"role": "user", "content": "Go on."}
    assert (results[-1][1], results[-1][4]["end_reason"]) == (3, "max_turns")


def test_a_reply_that_is_not_text_gives_0(own):
    env = own(user=lambda task, state, message: {"content": "Hi"}, score=lambda *_: 1)
    assert env.step("Yes")[1:4] == (0, True, False)
    assert "must be text" in env.unwrapped.episode.score.detail
