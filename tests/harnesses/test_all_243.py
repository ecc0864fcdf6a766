"""What must hold under every harness."""

import json
import re

import pytest

from harness_space import ToolCall, harness_set, load_space
from support.chat import tool_names
from support.playing import BASE, play
from support.tally import tally_env

ALL = harness_set("all")
CALLS = [ToolCall("add_to_tally", {"amount": 1})] * 17


@pytest.fixture(scope="module")
def runs():
    env = tally_env()
    return {harness.name: play(env, CALLS, task="t0", harness=harness.name) for harness in ALL}


def aspects(seen):
    """Each component's mark on an episode, read off the prompts alone."""
    first = seen[0][0]
    results = {
        message["content"]
        for observation, _ in seen
        for message in observation["messages"]
        if message["role"] == "tool"
    }
    shown_names = "|".join(tool_names(first))
    acting = [(observation, info) for observation, info in seen if info["phase"] == "act"]
    return {
        "S": first["messages"][0],
        "T": first["tools"],
        "O": {re.sub(shown_names, "TOOL", result) for result in results},
        "C": [
            (info["turn"], info["segment"], sum(m["role"] == "tool" for m in prompt["messages"]))
            for prompt, info in acting
        ],
        "W": [
            (info["turn"], prompt["messages"][-1])
            for prompt, info in seen
            if info["phase"] in ("plan", "verify")
        ],
    }


def test_the_space_has_243_distinct_harnesses():
    assert len({harness.name for harness in ALL}) == 243
    assert load_space().base.name == BASE


def test_the_same_work_gets_the_same_score_in_the_same_number_of_turns(runs):
    assert {(reward, seen[-1][1]["turn"]) for seen, reward in runs.values()} == {(17 / 20, 18)}


def test_changing_one_component_changes_that_component_alone(runs):
    marks = {name: aspects(seen) for name, (seen, _) in runs.items()}
    pairs = 0
    for one in ALL:
        for other in ALL:
            keys = [k for k, a, b in zip("STOCW", one.levels, other.levels, strict=True) if a != b]
            if len(keys) == 1:
                pairs += 1
                differing = [k for k in "STOCW" if marks[one.name][k] != marks[other.name][k]]
                assert differing == keys, (one, other)
    assert pairs == 243 * 10


def test_a_segment_ends_exactly_where_a_prompt_stops_extending_the_last(runs):
    for name, (seen, _) in runs.items():
        for (before, old), (after, new) in zip(seen, seen[1:], strict=False):  # noqa: RUF007
            extends = after["messages"][: len(before["messages"])] == before["messages"]
            assert new["segment"] == old["segment"] + (not extends), name
        assert seen[-1][1]["segment"] == {"C0": 0, "C1": 2, "C2": 4}[name[6:8]]


def test_the_task_statement_always_stays_and_is_never_a_template(runs):
    for seen, _ in runs.values():
        for observation, _ in seen:
            assert observation["messages"][1]["content"] == "Task t0: reach 20. {{ 7 * 7 }}"


def test_no_canonical_name_shows_under_other_names(runs):
    for name, (seen, _) in runs.items():
        leaks = re.findall("add_to_tally|say_back|read_note", json.dumps([o for o, _ in seen]))
        assert bool(leaks) == ("T0" in name), name
