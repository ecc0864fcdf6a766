"""The collector in several processes."""

import os
import signal
import time
from contextlib import closing

import pytest

from harness_gym.policies import OpenAIPolicy
from harness_gym.rollouts import Job, Sampled, collect, processes, read_records, run_episode
from harness_gym.rollouts.worker import WorkerSetup
from harness_space import UsageError
from support.playing import BASE
from support.processes import eventually
from support.scripted_models import adder
from support.tally import tally_env

JOBS = [Job(f"t{number % 6}", BASE, number) for number in range(24)]


def signed(amount):
    def policy(observation):
        time.sleep(0.005)
        return Sampled(adder(observation, amount), {"pid": os.getpid()})

    return policy


def pids(records):
    return {step.sampling.pop("pid") for record in records for step in record.steps}


def test_closures_give_the_same_records_in_any_number_of_processes(tmp_path):
    out = tmp_path / "episodes.jsonl"
    alone = list(collect(tally_env, signed(4), JOBS))
    shared = list(collect(tally_env, signed(4), JOBS, out=out, concurrency=8, processes=2))
    assert len(list(read_records(out))) == len(JOBS)
    assert pids(alone) == {os.getpid()}
    [helper] = pids(shared) - {os.getpid()}
    assert sorted(shared, key=lambda r: r.job) == sorted(alone, key=lambda r: r.job)
    assert not os.path.exists(f"/proc/{helper}")


def test_the_jobs_of_a_helper_that_dies_are_played_again():
    driver = os.getpid()

    def policy(observation):
        if os.getpid() != driver:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.01)
        return adder(observation)

    records = list(collect(tally_env, policy, JOBS, concurrency=8, processes=2))
    assert [record.score for record in records] == [1] * len(JOBS)


def test_a_user_s_mistake_in_a_helper_stops_the_run():
    driver = os.getpid()

    def policy(observation):
        if os.getpid() != driver:
            raise UsageError("the key is wrong")
        time.sleep(0.01)
        return adder(observation)

    with pytest.raises(UsageError, match="the key is wrong"):
        list(collect(tally_env, policy, JOBS, concurrency=8, processes=2))


def test_only_our_own_parts_are_copied_unasked():
    class Mine(OpenAIPolicy):
        pass

    ours, env = OpenAIPolicy("m", "http://127.0.0.1:9/v1"), "HarnessScaled-CRM-v0"
    assert processes.is_safe_to_copy(WorkerSetup(env, {"max_turns": 3}, ours, run_episode))
    for setup in (
        WorkerSetup(env, {}, adder, run_episode),
        WorkerSetup(env, {}, Mine("m", "http://127.0.0.1:9/v1"), run_episode),
        WorkerSetup(env, {"summarizer": adder}, ours, run_episode),
        WorkerSetup(env, {"family": "mine:Family"}, ours, run_episode),
        WorkerSetup(tally_env, {}, ours, run_episode),
        WorkerSetup(env, {}, ours, lambda *_: None),
    ):
        assert not processes.is_safe_to_copy(setup)


def test_a_helper_is_added_only_once_this_process_is_short_of_cpu(monkeypatch):
    monkeypatch.setattr(processes, "_SECONDS_BETWEEN_LOOKS", 0)
    setup = WorkerSetup(tally_env, {}, signed(5), run_episode)
    with closing(processes.Processes(setup, 2, at_once=False)) as workers:
        monkeypatch.setattr(processes, "_BUSY_SHARE", float("inf"))
        assert pids(map(workers.play, JOBS)) == {os.getpid()} and not workers._helpers
        monkeypatch.setattr(processes, "_BUSY_SHARE", -1)
        workers.play(JOBS[0])
        assert eventually(lambda: workers._helpers[0].is_ready)
        workers.play(JOBS[0])
        assert len(workers._helpers) == 1
