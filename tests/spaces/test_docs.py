"""Runs the examples in docs/spaces.md."""

import re
from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest

from harness_gym.envs.clawgym.starter import StarterTasks
from harness_space import harness_set, load_space
from harness_space.parsing.text_calls import read_text_calls
from support.chat import last_result, tool_names
from support.pages import examples
from support.playing import play
from support.tally import tally_env
from support.tasks import PROJECT

PAGE = "docs/spaces.md"
TEXT = (PROJECT / PAGE).read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def _files_of_the_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for text in examples(PAGE, "yaml"):
        Path(text.split()[1]).write_text(text)


def test_the_sixth_component_runs_through_a_real_episode():
    names = {}
    exec(examples(PAGE)[0], names)
    with names["env"] as env:
        task, harness = names["info"]["task"], names["info"]["harness"]
        seen, reward = play(env, StarterTasks().solution(task), task=task, harness=harness)
    assert (harness, reward) == ("S0T2O1C1W0L1", 1.0)
    for observation, _ in seen:
        assert observation["messages"][0]["content"].endswith("\n\nWrite your messages in French.")


def test_names_array_and_assignment_follow_the_sixth_component():
    train = harness_set("train", "six.yaml")
    assert (len(harness_set("all", "six.yaml")), len(train)) == (729, 18)
    for a, b in combinations(range(6), 2):
        assert set(Counter((h.levels[a], h.levels[b]) for h in train).values()) == {2}
    assert not set(train) & set(harness_set("heldout", "six.yaml"))
    env = tally_env(space="six.yaml")
    assert {env.reset()[1]["harness"] for _ in range(12)} <= {h.name for h in train}


def test_a_realization_is_changed_added_and_dropped():
    assert load_space("edited.yaml").levels == (3, 2, 4, 3, 3)
    assert not any("T1" in harness.name for harness in harness_set("train", "edited.yaml"))
    env = tally_env(space="edited.yaml")
    observation, _ = env.reset(options={"harness": "S0T2O3C0W0"})
    assert observation["messages"][0]["content"].startswith("You work for Acme. Get the task")
    assert last_result(env.step(env.action_for("say_back", text="hi"))[0]) == "exit 0\nhi"


def test_a_facade_replaces_the_tools_that_it_covers(make):
    env = make(space="tools.yaml", harnesses="S0T3O0C0W0")
    observation, _ = env.reset(seed=0)
    assert tool_names(observation) == ["terminal", "file_editor", "search", "web_fetch"]
    action = env.unwrapped.action_for("execute_python", code="print(6 * 7)")
    assert last_result(env.step(action)[0]) == "42\n"


def test_the_text_protocol_example_is_a_call_and_one_line_turns_it_on():
    (request,) = read_text_calls(examples(PAGE, "text")[1], {})[1]
    assert (request.name, request.arguments) == ("bash", {"command": 'grep -c "error" app.log'})
    Path("text.yaml").write_text("extends: paper\n" + re.findall("`(defaults: .*?)`", TEXT)[0])
    observation, _ = tally_env(space="text.yaml").reset(options={"harness": "S0T0O0C0W0"})
    assert observation["tools"] == []
    assert "## add_to_tally" in observation["messages"][0]["content"]
