"""A row against an env."""

import json

import gymnasium as gym
import numpy as np
import pytest

from harness_gym.schedule import Schedule
from harness_space import UsageError
from support.counting import space_with
from support.tally import tally_env


@pytest.fixture
def row():
    return next(Schedule(tally_env(), 1, 1).rows())


def test_a_row_pins_task_harness_and_seed(row):
    pins = {"task": row["task"], "harness": row["harness"]}
    expected = tally_env().reset(seed=row["seed"], options=pins)
    env = tally_env(harnesses="heldout", assignment_seed=5)
    for seed in (row["seed"], None, 3):
        assert env.reset(seed=seed, options={**row, "prompt": "a trainer's column"}) == expected
        assert env.episode.seed == row["seed"]


def test_a_row_from_a_table_of_numpy_values(row):
    typed = {key: np.array(value)[()] for key, value in row.items()}
    assert json.dumps(tally_env().reset(options=typed)) == json.dumps(
        tally_env().reset(options=row)
    )


def test_every_copy_in_a_vector_env_runs_the_rows_episode(row):
    envs = gym.vector.SyncVectorEnv([tally_env] * 3)
    envs.reset(seed=row["seed"], options=row)
    assert {env.episode.seed for env in envs.envs} == {row["seed"]}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"count": 7}, r"made for a task set \(tally.*\(tally\)\. "),
        ({"space": space_with([3] * 5)}, r"made for a harness space .*\(mine\)"),
        ({"count": 5, "space": space_with([3] * 5)}, "task set.* and a harness space"),
    ],
)
def test_other_tasks_or_another_space_are_refused(row, arguments, cause):
    env = tally_env(**arguments)
    env.reset(seed=0)
    running = env.episode
    with pytest.raises(UsageError, match=cause):
        env.reset(seed=row["seed"], options=row)
    with pytest.raises(UsageError, match=cause):
        env.check_row(row)
    assert env.episode is running


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hash": "v2-0-0"}, "later harness-gym"),
        ({"hash": None}, "no 'hash'"),
        ({"seed": None}, "no 'seed'"),
        ({"seed": 1.5}, "whole number"),
        ({"task": "t99"}, "no task 't99'"),
        ({"harness": "S9"}, "no harness 'S9'"),
    ],
)
def test_a_damaged_row_is_refused(row, change, cause):
    with pytest.raises(UsageError, match=cause):
        tally_env().reset(options=row | change)


def test_a_row_without_its_hash_is_refused(row):
    del row["hash"]
    with pytest.raises(UsageError, match="with its 'hash'"):
        tally_env().reset(options=row)


def test_the_hash_follows_content_and_not_the_path(make, tmp_path):
    def env_with(name, last_prompt):
        checker = {"file_path": "reward/check.py", "content": "print(1)"}
        rows = [{"prompt": text, "input_files": [checker]} for text in ("a", "b", last_prompt)]
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
        return make(tasks=tmp_path / name, sandbox="none").unwrapped

    first, moved, edited = env_with("a", "c"), env_with("b", "c"), env_with("c", "d")
    row = next(Schedule(first, 1, 1).rows())
    moved.check_row(row)
    assert edited.task_ids == first.task_ids
    with pytest.raises(UsageError, match="task set"):
        edited.check_row(row)


def test_starter_sets_with_the_same_ids_are_told_apart(make):
    one, other = (make(tasks=f"starter:4:{seed}", sandbox="none").unwrapped for seed in (0, 1))
    assert one.task_ids == other.task_ids
    assert one.row_hash != other.row_hash
    # So an edit that the hash misses cannot make a stored schedule differ from a new one.
    rows = [
        [row | {"hash": "", "source": ""} for row in Schedule(env, 6, 3)] for env in (one, other)
    ]
    assert rows[0] == rows[1]
