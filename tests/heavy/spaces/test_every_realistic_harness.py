"""Starter tasks, in real sandboxes, under all of `realistic`."""

from itertools import product

import pytest

from harness_gym.envs.clawgym.starter import StarterTasks
from support.playing import play

pytestmark = pytest.mark.heavy
STARTER = StarterTasks()


def test_one_task_gets_the_same_score_under_every_harness(make):
    env = make(space="realistic", harnesses="all")
    task = max(env.unwrapped.task_ids, key=lambda id: len({c.tool for c in STARTER.solution(id)}))
    names = [harness.name for harness in env.unwrapped.harnesses]
    rewards = [play(env, STARTER.solution(task), task=task, harness=name)[1] for name in names]
    assert rewards == [1.0] * 486


def test_every_kind_of_task_is_solved_under_every_interface_and_protocol(make):
    env = make(space="realistic")
    for task, tools, protocol in product(env.unwrapped.task_ids[:24], range(3), range(2)):
        harness = f"S0T{tools}O1C2W2P{protocol}"
        assert play(env, STARTER.solution(task), task=task, harness=harness)[1] == 1, (
            task,
            harness,
        )
