import resource
import threading
import weakref
from collections import Counter
from itertools import count, islice

import numpy as np
import pytest

from harness_gym.envs import HarnessEnv
from harness_gym.rollouts import CollectionError, Job, Sampled, collect, read_records, run_episode
from harness_space import UsageError, harness_set
from support.playing import BASE
from support.processes import eventually
from support.scripted_models import adder
from support.tally import Tally, TallyWorld, tally_env

JOBS = [Job(f"t{n % 6}", each, n, {"n": n}) for n, each in enumerate(harness_set("train"))]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new földer" / "episodes.jsonl"


def by_job(records):
    return sorted(records, key=lambda record: record.job)


def broken(observation):
    raise ConnectionError("gone")


def test_each_record_is_what_the_loop_alone_gives(out):
    records = list(collect(tally_env, adder, JOBS, out=out, concurrency=5))
    assert by_job(read_records(out)) == by_job(records)
    assert sorted(record.labels["n"] for record in records) == list(range(18))
    for record in records:
        job = JOBS[record.labels["n"]]
        alone = run_episode(tally_env(), adder, task=job.task, harness=job.harness, seed=job.seed)
        assert (record.score, record.steps) == (1, alone.steps)


def test_episodes_run_at_once_on_one_env_for_each_worker():
    barrier, built = threading.Barrier(6, timeout=30), []

    def factory():
        built.append(tally_env())
        return built[-1]

    def policy(observation):
        barrier.wait()
        return "Done."

    records = list(collect(factory, policy, [Job("t0", BASE, 0)] * 18, concurrency=6))
    assert [record.error for record in records] == [""] * 18
    assert len(built) == 6


def test_a_slow_and_a_broken_episode_hold_up_no_other():
    release = threading.Event()

    def play(env, policy, *, seed, **pins):
        if seed == 0:
            release.wait(30)
        if seed == 1:
            raise KeyError("a bug")
        return run_episode(env, policy, seed=seed, **pins)

    records = collect(tally_env, adder, JOBS, concurrency=2, play=play)
    first = list(islice(records, 17))
    release.set()
    assert [record.seed for record in [*first, *records]] == [*range(1, 18), 0]
    assert (first[0].score, first[0].error, first[0].source) == (None, "KeyError: 'a bug'", "tally")
    assert {record.score for record in first[1:]} == {1}


def test_endless_jobs_are_taken_lazily_and_records_are_let_go(out):
    taken = count()
    jobs = (Job("t0", BASE, seed) for seed in taken)
    records = collect(tally_env, adder, jobs, out=out, concurrency=3)
    seen = [weakref.ref(record) for record in islice(records, 60)]
    assert sum(each() is not None for each in seen) <= 2
    assert next(taken) <= 63
    records.close()


def test_a_rerun_plays_only_what_is_missing_in_any_order(out):
    group = [Job("t0", BASE, 0, {"group": (1, np.int64(2))})] * 4
    list(collect(tally_env, adder, JOBS[:5] + group[:3], out=out))
    played = []

    def play(env, policy, *, labels, **pins):
        played.append(labels.get("n", -1))
        return run_episode(env, policy, **pins)

    records = list(collect(tally_env, adder, group + JOBS[::-1], out=out, play=play))
    assert sorted(played) == [-1, *range(5, 18)]
    assert len({record.job for record in records}) == len(out.read_text().splitlines()) == 22


def test_unscored_episodes_are_retried_and_never_counted_twice(out):
    list(collect(tally_env, broken, JOBS, out=out))
    assert [record.score for record in read_records(out)] == [None] * 18
    records = collect(tally_env, adder, JOBS, out=out, concurrency=1)
    next(records)
    assert Counter(record.score for record in read_records(out)) == {None: 17, 1: 1}
    assert len(list(records)) == 17
    assert [record.score for record in read_records(out)] == [1] * 18
    assert len(out.read_text().splitlines()) == 18
    assert list(out.parent.iterdir()) == [out]


def test_a_run_resumes_from_a_file_cut_at_any_place(out):
    list(collect(tally_env, adder, JOBS[:2], out=out, concurrency=1))
    whole = out.read_bytes()
    first = whole.index(b"\n")
    for size in [0, 1, 20, 40, first // 2, first - 1, first, first + 1, first + 9, len(whole) - 2]:
        out.write_bytes(whole[:size])
        assert len(list(read_records(out))) == (size >= first)
        list(collect(tally_env, adder, JOBS[:2], out=out, concurrency=1))
        assert out.read_bytes() == whole


def test_other_settings_do_not_resume(out):
    def model(name):
        def policy(observation):
            return "Done."

        policy.settings = {"model": name}
        return policy

    list(collect(tally_env, model("small"), JOBS, out=out, env_kwargs={"max_turns": 9}))
    before = out.read_bytes()
    with pytest.raises(UsageError, match='model was "small" and is now "large"'):
        list(collect(tally_env, model("large"), JOBS, out=out, env_kwargs={"max_turns": 9}))
    with pytest.raises(UsageError, match="max_turns was 9 and is now null"):
        list(collect(tally_env, model("small"), JOBS, out=out))
    assert out.read_bytes() == before


@pytest.mark.parametrize("text", ["my notes", '{"step": 0}', '{"step": 0}\n', '{"format": "x'])
def test_a_file_that_is_not_ours_is_left_alone(tmp_path, text):
    (path := tmp_path / "notes").write_text(text)
    with pytest.raises(UsageError, match="line 1"):
        list(collect(tally_env, adder, JOBS, out=path))
    assert path.read_text() == text


def test_records_joined_by_carriage_returns_are_not_taken_for_one_cut_short(out):
    list(collect(tally_env, adder, JOBS[:2], out=out))
    out.write_bytes(joined := out.read_bytes().replace(b"\n", b"\r"))
    with pytest.raises(UsageError, match="a line holds one value"):
        list(collect(tally_env, adder, JOBS, out=out))
    assert out.read_bytes() == joined


def test_two_runs_cannot_share_a_file(out):
    first = collect(tally_env, adder, JOBS, out=out)
    next(first)
    with pytest.raises(UsageError, match="another run is writing"):
        next(collect(tally_env, adder, JOBS, out=out))
    assert len(list(first)) == 17


def test_closing_frees_worlds_that_wait_for_the_model_and_records_none_of_them(out):
    release, waiting, open_worlds = threading.Event(), [], set()

    class World(TallyWorld):
        def close(self):
            open_worlds.remove(self)

    class Family(Tally):
        def open(self, task_id, seed):
            open_worlds.add(world := World(task_id))
            return world

    def policy(observation):
        if "Task t0" not in observation["messages"][1]["content"]:
            waiting.append(threading.current_thread())
            release.wait(30)
        return adder(observation)

    records = collect(lambda: HarnessEnv(Family), policy, JOBS[:4], out=out)
    assert next(records).task == "t0"
    assert eventually(lambda: len(waiting) == 3)
    records.close()
    assert not open_worlds
    release.set()
    assert eventually(lambda: not any(thread.is_alive() for thread in waiting))
    assert (len(waiting), len(list(read_records(out)))) == (3, 1)


def test_a_hopeless_run_gives_up(out):
    with pytest.raises(CollectionError, match=r"4 unscored episodes in a row.*gone"):
        list(collect(tally_env, broken, JOBS, out=out, concurrency=1, give_up_after=4))
    assert len(list(read_records(out))) == 4


def test_evidence_and_numpy_values_reach_the_file(out):
    class World(TallyWorld):
        def evidence(self):
            return {"total": self.total}

    class Family(Tally):
        def open(self, task_id, seed):
            return World(task_id)

    def policy(observation):
        return Sampled(adder(observation), {"completion_ids": np.arange(2)})

    list(collect(lambda: HarnessEnv(Family), policy, JOBS[:1], out=out))
    (record,) = read_records(out)
    assert record.evidence == {"total": 20}
    assert record.steps[0].sampling == {"completion_ids": [0, 1]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"jobs": [Job("t9", BASE, 0)]}, "no task 't9'"),
        ({"jobs": [("t0", BASE, 0)]}, "must be a Job"),
        ({"env": tally_env()}, "each worker needs one"),
        ({"policy": "gpt"}, "policy must be"),
        ({"concurrency": 0}, "at least 1"),
        ({"policy": lambda observation: Sampled("", {"a": {1}})}, "not JSON"),
    ],
)
def test_mistakes_stop_the_run(out, arguments, message):
    with pytest.raises(UsageError, match=message):
        list(collect(**{"env": tally_env, "policy": adder, "jobs": JOBS, "out": out, **arguments}))


def test_the_soft_limit_on_open_files_is_raised():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
    try:
        list(collect(tally_env, adder, JOBS, concurrency=18))
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 256 + 5 * 18
        with pytest.raises(UsageError, match="ulimit -n"):
            list(collect(tally_env, adder, iter(JOBS), concurrency=2**31))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
