"""The rules of one turn: calls in text, the workflow gate and compaction."""

import json
import re
from copy import deepcopy

import pytest

from harness_gym.envs.clawgym.tools import TOOLS
from harness_space import ToolCall, harness_set, load_space
from support.chat import block, call, last_result, tool_names
from support.playing import BASE, play
from support.tally import tally_env

ADD = call("add_to_tally", {"amount": 1})
ADD_BLOCK = block("add_to_tally", {"amount": 1})


def started(harness=BASE, **arguments):
    env = tally_env(**arguments)
    env.reset(seed=0, options={"harness": harness})
    return env


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        (f"First {ADD_BLOCK} then {ADD_BLOCK}", ["ok", "ok"]),
        (f"<think>{ADD_BLOCK}</think>{ADD_BLOCK}", ["ok"]),
        (f"I could write <tool_call> or {ADD_BLOCK}</think>{ADD_BLOCK}", ["ok"]),
        (block("say_back", {"text": "</tool_call></think><think>"}), ["ok"]),
        (f"<think>still going {ADD_BLOCK}", ["format_error"]),
        (ADD_BLOCK + ADD_BLOCK[:-5], ["ok", "format_error"]),
        (f"<tool_call>add one</tool_call>{ADD_BLOCK}", ["format_error", "ok"]),
        (f"<think>{ADD_BLOCK}</think>It is done.", []),
    ],
)
def test_calls_in_text(text, statuses):
    env = started()
    observation, _, terminated, _, _ = env.step(text)
    assert [log.status for log in env.episode.dialogue.steps[0].calls] == statuses
    assert observation["messages"][2] == {"role": "assistant", "content": text}
    assert terminated == (not statuses)


def emptied(value):
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            emptied(item)
    value.clear()


ONE_CALL = ADD["tool_calls"][0]


@pytest.mark.parametrize(
    "reply",
    [
        ADD,
        {**ADD, "refusal": None, "annotations": [{"pages": [1]}]},
        {**ADD, "content": [{"type": "text", "text": "Adding."}]},
        {**ADD, "tool_calls": [ONE_CALL, {**ONE_CALL, "id": "other"}]},
        {**ADD, "tool_calls": [{**ONE_CALL, "extra_content": {"signature": "abc"}}]},
        {**ADD, "tool_calls": [{**ONE_CALL, "function": {**ONE_CALL["function"], "parsed": [1]}}]},
        {"role": "assistant", "content": ADD_BLOCK, "tool_calls": None},
        {"role": "assistant", "content": ADD_BLOCK, "tool_calls": []},
    ],
)
def test_a_reply_is_kept_as_given_whatever_is_done_to_it_or_to_the_observation(reply):
    env, sent = started(), deepcopy(reply)
    observation = env.step(sent)[0]
    expected = json.dumps(observation)
    assert json.dumps(observation["messages"][2]) == json.dumps(reply)
    emptied([sent, observation])
    assert json.dumps(env.episode.dialogue.observation()) == expected


def test_a_plan_alone_is_no_answer_and_no_turn():
    env = started("S0T0O0C0W1")
    _, _, terminated, _, info = env.step("I will add.")
    assert (terminated, info["phase"], info["turn"]) == (False, "act", 0)


def test_calls_beside_a_plan_run_as_an_acting_turn():
    observation, *_, info = started("S0T0O0C0W1").step({**ADD, "content": "I will add."})
    assert (last_result(observation), info["turn"]) == ("The total is 1.", 1)


def test_calls_without_a_plan_get_one_reminder_and_then_run():
    env = started("S0T0O0C0W1")
    observation, *_, info = env.step(ADD)
    assert (last_result(observation), info["phase"]) == ("This call was not run.", "plan")
    observation, *_, info = env.step(ADD)
    assert (last_result(observation), info["phase"]) == ("The total is 1.", "act")
    assert [step.violation for step in env.episode.dialogue.steps] == [False, True]


def test_a_progress_check_follows_every_third_acting_turn():
    seen, _ = play(tally_env(), [ToolCall("say_back", {"text": "a"})] * 10, harness="S0T0O0C2W2")
    cues = [(info["turn"], info["phase"]) for _, info in seen if info["phase"] != "act"]
    assert cues == [
        *[(0, "plan"), (3, "verify"), (6, "summarize")],
        *[(6, "verify"), (9, "summarize"), (9, "verify")],
    ]


@pytest.mark.parametrize(("harness", "due", "kept"), [("S0T0O0C1W0", 10, 5), ("S0T0O0C2W0", 6, 3)])
def test_compaction_keeps_the_last_turns(harness, due, kept):
    env = started(harness)
    assert [env.step(ADD)[4]["phase"] for _ in range(due)] == ["act"] * (due - 1) + ["summarize"]
    observation = env.step({**ADD, "content": "PINEAPPLE"})[0]
    results = [m["content"] for m in observation["messages"] if m["role"] == "tool"]
    assert results == [f"The total is {n}." for n in range(due - kept + 1, due + 1)]
    assert ("PINEAPPLE" in json.dumps(observation)) == ("C1" in harness)
    assert "were not run" in observation["messages"][2]["content"]
    note = last_result(env.step(call("read_note", {"name": "summary.md"}))[0])
    assert (note == "PINEAPPLE") == ("C2" in harness)


@pytest.mark.parametrize(
    ("written", "shown"), [("PINEAPPLE", "PINEAPPLE"), (" ", "The total is 1.")]
)
def test_a_summarizer_writes_the_summary_and_an_empty_one_is_made_up_for(written, shown):
    env = started("S0T0O0C1W0", summarizer=lambda observation: written)
    steps = [env.step(ADD) for _ in range(10)]
    assert {step[4]["phase"] for step in steps} == {"act"}
    assert shown in steps[-1][0]["messages"][2]["content"]


def test_every_prompt_carries_every_rule_and_they_differ_in_all_else():
    prompts = [started(f"S{level}T0O0C0W0").episode.dialogue.observation() for level in range(3)]
    systems = [prompt["messages"][0]["content"] for prompt in prompts]
    rules = load_space().base.settings.prompt.rules
    assert all(rule in system for rule in rules for system in systems)
    assert len(systems[1]) > 3 * len(systems[0]) < 1.3 * len(systems[2])


@pytest.mark.parametrize("harness", ["S0T0O0C0W0", "S0T0O1C0W0", "S0T0O2C0W0"])
def test_output_appears_unchanged_inside_the_wrapper(harness):
    text = "  <a href='x'>&amp;</output> {{ 7 * 7 }} {% raw %}\r\n\n"
    assert text in last_result(started(harness).step(call("say_back", {"text": text}))[0])


@pytest.mark.parametrize(("level", "extra"), [(1, 3), (2, 6)])
def test_renamed_tools_keep_their_descriptions_and_hide_their_names(make, level, extra):
    env = make()
    observation, _ = env.reset(options={"task": "sales_totals-000", "harness": f"S1T{level}O2C0W0"})
    shown = {tool["function"]["description"]: tool["function"] for tool in observation["tools"]}
    assert len(shown) == len(TOOLS) + extra
    assert list(shown)[: len(TOOLS)] != [spec.description for spec in TOOLS]
    for spec in TOOLS:
        assert not set(spec.arguments) & set(shown[spec.description]["parameters"]["properties"])
        env.step(call(spec.name, {}))
        observation = env.step(call(shown[spec.description]["name"], {}))[0]
    ours = [m for m in observation["messages"] if m["role"] != "assistant"] + observation["tools"]
    names = [spec.name for spec in TOOLS] + ["file_text", "old_str", "new_str"]
    assert re.findall("|".join(names), json.dumps(ours)) == []


def test_distractors_change_nothing():
    env = started("S0T2O0C0W0")
    for name in tool_names(env.episode.dialogue.observation()):
        env.step(call(name, {}))
    statuses = [step.calls[0].status for step in env.episode.dialogue.steps]
    assert (statuses.count("distractor"), env.finish()[1]) == (6, 0)


@pytest.mark.parametrize("harness", harness_set("S0T1O0C0W0,S0T2O0C0W0"), ids=str)
def test_names_are_fixed_unless_fresh_ones_are_asked_for(make, harness):
    def names(env, seed):
        return sorted(tool_names(env.reset(seed=seed, options={"harness": harness.name})[0]))

    fixed, fresh = make(), make(fresh_names=True)
    assert names(fixed, 1) == names(fixed, 2)
    assert names(fresh, 1) == names(fresh, 1) != names(fresh, 2)
