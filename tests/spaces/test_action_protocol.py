"""One action a turn, a prompt rebuilt every turn, and the hooks that a world has into both."""

from pathlib import Path

import pytest

from harness_gym.envs import Briefing, HarnessEnv, Score, ToolResult, ToolSpec
from harness_space import UsageError
from harness_space.dialogue import FREE_TURNS_PER_TURN
from support.chat import call
from support.tally import tally_env

SPACE = Path(__file__).parent / "files" / "actions.yaml"
ACT = ToolSpec("act", "Do something.", {"command": {"type": "string"}})
NOTE = ToolSpec("note", "Save an insight.", {"text": {"type": "string"}})


class Room:
    briefing = Briefing("Leave the room.", (NOTE, ACT))

    def __init__(self):
        self.calls, self.refused, self.notes = [], [], []
        self.verdicts = []

    def call(self, call):
        (text,) = call.arguments.values()
        self.calls.append((call.tool, text))
        if call.tool == "note":
            self.notes.append(text)
            return ToolResult("Noted.", free=True)
        return ToolResult(f"You {text}.", done=text == "leave")

    def malformed(self, log):
        self.refused.append(log)
        return self.verdicts.pop() if self.verdicts else None

    def views(self):
        return {"start": "A bare room.", "notes": self.notes}

    def score(self, ending):
        return Score(float(("act", "leave") in self.calls), ending.final_message)

    def close(self):
        pass


class Rooms:
    source, task_ids = "rooms", ("room",)

    def __init__(self, tasks, runtime, world=Room):
        self.open = lambda task_id, seed: world()

    def close(self):
        pass


def started(**arguments):
    env = HarnessEnv(Rooms, **{"space": SPACE, "harnesses": "all", **arguments})
    env.reset(seed=0)
    return env, env.episode.world.unwrapped


def act(env, action):
    return env.step(f"<think>Hm.</think><action>{action}</action>")


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("go to Desk 1", ("act", "go to desk 1")),
        (' "look" ', ("act", "look")),
        ('say "hi"', ("act", 'say "hi"')),
        ("NOTE [Eggs [two] are cold]", ("note", "eggs [two] are cold")),
        ("note[x]", ("note", "x")),
        ("note no brackets", ("note", "no brackets")),
        ("note", ("note", "")),
        ("notebook 1", ("act", "notebook 1")),
        ("track [egg]", ("act", "track [egg]")),
    ],
)
def test_a_verb_goes_to_its_tool_if_the_world_has_it_and_all_else_to_the_default(action, expected):
    env, world = started()
    act(env, action)
    assert world.calls == [expected]


@pytest.mark.parametrize(
    "reply",
    [
        "I am done.",
        "",
        "<action> </action>",
        "<action>look",
        "<action>look</action><action>leave</action>",
        "<action>finish [a]</action><action>leave</action>",
        "<think><action>leave</action></think>",
        "<think>so <action>leave</action>",
        call("act", {"command": "leave"}),
        None,
    ],
)
def test_a_malformed_reply_uses_a_turn_and_the_world_hears_of_it(reply):
    env, world = started()
    observation, _, _, _, info = env.step(reply)
    assert (info["turn"], info["end_reason"], world.calls) == (1, "", [])
    assert [log.status for log in world.refused] == ["format_error"]
    assert "Feedback: Invalid reply" in observation["messages"][1]["content"]


def test_the_world_learns_what_a_malformed_action_was_meant_for():
    env, world = started()
    env.step("<action>note [a]</action><action>look</action>")
    assert (world.refused[0].tool, world.refused[0].arguments) == ("note", {"text": "a"})


def test_the_prompt_is_rebuilt_from_the_last_observation_ten_actions_and_the_views():
    env, _ = started()
    assert "Observation: A bare room." in env.episode.dialogue.history.messages()[1]["content"]
    for number in range(11):
        act(env, f"wait {number}")
    observation, _, _, _, info = act(env, "note [{{ 7 * 7 }}]")
    waits = "".join(f"wait {number}; " for number in range(2, 11))
    assert observation["tools"] == []
    assert [message["role"] for message in observation["messages"]] == ["system", "user"]
    assert observation["messages"][1]["content"] == (
        "Objective: Leave the room.\nObservation: You wait 10.\n"
        f"Recent actions: {waits}note [{{{{ 7 * 7 }}}}]\nFeedback: Noted.\nNotes: {{{{ 7 * 7 }}}}"
    )
    assert info["segment"] == info["turn"] == 12


def test_free_calls_are_not_held_against_the_turn_limit():
    env, _ = started(max_turns=2)
    ends = [act(env, each)[4]["end_reason"] for each in ("note a", "look", "note b", "look")]
    assert ends == ["", "", "", "max_turns"]


def test_free_calls_alone_cannot_keep_an_episode_going():
    env, _ = started(max_turns=2)
    ends = [act(env, "note a")[4]["end_reason"] for _ in range(2 + 2 * FREE_TURNS_PER_TURN)]
    assert ends[-2:] == ["", "max_turns"]


def test_a_world_may_make_a_malformed_turn_free_or_final():
    env, world = started(max_turns=1)
    world.verdicts.append(ToolResult(free=True))
    assert env.step("?")[4]["end_reason"] == ""
    world.verdicts.append(ToolResult(done=True))
    assert env.step("?")[4]["end_reason"] == "done"


def test_canonical_calls_become_actions():
    env, world = started()
    env.step(env.action_for("note", text="a [b]"))
    assert env.step(env.action_for("act", command="leave"))[1:3] == (1.0, True)
    assert world.calls == [("note", "a [b]"), ("act", "leave")]


def test_the_answer_verb_ends_the_episode():
    env, _ = started()
    assert act(env, "finish [paris]")[4]["end_reason"] == "answer"
    assert env.episode.score.detail == "paris"


def test_a_world_without_the_hooks_plays_too():
    env = tally_env(space=SPACE, harnesses="all")
    env.reset(seed=0)
    env.step("?")
    assert "Observation: hello" in act(env, "hello")[0]["messages"][1]["content"]


def test_a_default_tool_that_the_family_lacks_is_the_users_mistake(tmp_path):
    file = tmp_path / "space.yaml"
    file.write_text(f"extends: {SPACE}\ndefaults: {{protocol: {{default_tool: move}}}}")
    with pytest.raises(UsageError, match="not 'move'; this family has note, act"):
        started(space=file)


@pytest.mark.parametrize("method", ["__init__", "views"])
def test_a_world_that_fails_before_the_first_prompt_leaves_the_episode_unscored(method, tmp_path):
    file = tmp_path / "space.yaml"
    file.write_text(f"extends: {SPACE}\n" + "defaults: {prompt: {system: '{{ names.act }}'}}")
    env, _ = started(space=file, world=type("Broken", (Room,), {method: lambda self: 1 / 0}))
    _, _, terminated, truncated, info = act(env, "leave")
    assert (terminated, truncated) == (False, True)
    assert "ZeroDivisionError" in info["error"]
