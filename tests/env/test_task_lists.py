import json
from pathlib import Path

import pytest

from harness_gym.envs.core.harness_env import HarnessEnv
from harness_gym.envs.core.task_lists import write_task_list
from harness_gym.envs.crm import CRM
from harness_gym.schedule import Schedule
from harness_space import UsageError

SAMPLE = Path(__file__).parents[1] / "samples/task-list-v1.txt"
ENV = "HarnessScaled-CRM-v0"


@pytest.fixture
def two(make):
    return make(ENV).unwrapped.task_ids[3:5]


@pytest.mark.parametrize("kind", ["Scaled", "Unseen", "Levers", "MDP"])
def test_every_env_walks_only_the_listed_tasks(make, two, kind):
    more = {"policy": str} if kind in ("Levers", "MDP") else {}
    env = make(f"Harness{kind}-CRM-v0", only=reversed(two), **more)
    assert env.unwrapped.task_ids == two
    assert {env.reset(seed=seed)[1]["task"] for seed in range(12)} == set(two)
    with pytest.raises(UsageError, match="has no task"):
        env.reset(options={"task": make(ENV).unwrapped.task_ids[0]})


def test_a_list_reads_back_as_written_and_as_people_save_it(make, two, tmp_path):
    path = write_task_list(tmp_path / "sound.txt", two)
    assert make(ENV, only=path).unwrapped.task_ids == two
    path.write_bytes(f"\ufeff# mine\r\n{two[1]} \r\n\r\n{two[0]}\r\n{two[0]}".encode())
    assert make(ENV, only=str(path)).unwrapped.task_ids == two
    path.write_bytes(b"".join(f"{task}\r\n".encode("utf-16") for task in two))
    assert make(ENV, only=path).unwrapped.task_ids == two


def test_the_stored_sample_opens(make):
    assert len(make(only=SAMPLE).unwrapped.task_ids) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"nonesuch\n", "lists 'nonesuch', which"),
        (b"# harness-gym/task-list 1\n", "lists no tasks"),
        (b"# harness-gym/task-list 2\n", "version 2; upgrade"),
        (b"caf\xe9\n", "not UTF-8"),
        (None, "cannot be read: No such file"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(make, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "list").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        make(ENV, only=tmp_path / "list")


def test_a_schedule_of_listed_tasks_runs_in_the_whole_env(make, two):
    rows = json.loads(json.dumps(list(Schedule(make(ENV, only=two), 2, 2, 0).rows())))
    assert {row["task"] for row in rows} == set(two)
    assert make(ENV).reset(options=rows[0])[1]["task"] == rows[0]["task"]


def test_a_family_with_an_argument_of_that_name_still_gets_it():
    given = []

    def family(tasks, runtime, only=None):
        given.append(only)
        return CRM(tasks, runtime)

    HarnessEnv(family, only="its own meaning").close()
    assert given == ["its own meaning"]


class PartlyUnsound(CRM):
    def __init__(self, tasks, runtime, count=2):
        super().__init__(tasks, runtime)
        self.left_out = dict.fromkeys(self.task_ids[:count], "it pays for nothing")


def test_a_family_s_unsound_tasks_are_played_only_when_asked_for():
    every, usual = HarnessEnv(PartlyUnsound, only="all"), HarnessEnv(PartlyUnsound)
    unsound = every.task_ids[:2]
    assert (usual.task_ids, list(usual.left_out)) == (every.task_ids[2:], unsound)
    assert every.left_out == {}
    assert HarnessEnv(PartlyUnsound, only=unsound).task_ids == unsound
    with pytest.warns(UserWarning, match="left out by default: it pays for nothing"):
        assert usual.reset(options={"task": unsound[0]})[1]["task"] == unsound[0]
    assert usual.row_hash == every.row_hash


def test_a_set_with_no_sound_task_is_refused():
    with pytest.raises(UsageError, match=r"every task .* it pays for nothing.*--only all"):
        HarnessEnv(PartlyUnsound, count=None)
