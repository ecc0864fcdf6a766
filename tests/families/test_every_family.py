import json
import re

import pytest
from gymnasium.utils.env_checker import check_env

from harness_gym.envs.criteria import CheckedFamily, Draft
from harness_space import ToolCall, harness_set
from support.pages import examples_with
from support.playing import play

NAMES = ["CRM", "HumanEval", "HotpotQA", "DBBench", "TauRetail"]


@pytest.mark.parametrize("name", NAMES)
def test_check_env(small_env, name):
    check_env(small_env(name).unwrapped, skip_render_check=True)


@pytest.mark.parametrize("name", NAMES)
def test_the_solution_scores_1_under_every_harness_and_no_tool_name_leaks(small_env, name):
    env = small_env(name)
    family = env.unwrapped.family
    task = family.task_ids[0]
    solution = family.solution(task)
    canonical = "|".join(t.name for t in family.open(task, 0).briefing.tools)
    # Each of HumanEval's episodes starts a sandbox, so the heavy tests take it through all 243.
    for harness in harness_set("all")[:: 40 if name == "HumanEval" else 1]:
        pins = {"task": task, "harness": harness.name}
        seen, reward = play(env, solution.calls, answer=solution.answer, **pins)
        assert reward == 1, harness.name
        assert bool(re.search(canonical, json.dumps(seen[-1][0]))) == ("T0" in harness.name)


@pytest.mark.parametrize("name", NAMES)
def test_checking_and_grading_a_draft_leave_the_world_alone(small_env, name):
    family = small_env(name).unwrapped.family
    assert isinstance(family, CheckedFamily)
    task = family.task_ids[0]
    world, solution = family.open(task, 0), family.solution(task)
    good, empty = world.check(solution), world.check(Draft())
    assert good.coverage == 1 > empty.coverage
    assert [c.id for c in good.criteria] == [c.id for c in empty.criteria]
    assert [world.grade(d).value for d in (solution, solution, Draft())] == [1, 1, 0]
    assert world.observe()
    assert set(world.retrieve(world.briefing.task)).isdisjoint(world.retrieve(world.briefing.task))
    assert family.profile(task).subtype in family.subtypes
    assert world.call(ToolCall("nothing", {})).exit_code == 1
    assert world.call(ToolCall(world.briefing.tools[0].name, {"odd": 1})).exit_code == 1


def test_the_example_in_the_docs(capsys):
    exec(examples_with("Draft", "docs/mdp.md")[0], {})
    assert capsys.readouterr().out == "('acted',)\n1.0\n"
