import pickle
import sys
from collections import Counter
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness_gym.schedule import Schedule
from harness_space import UsageError
from support.tally import tally_env


@st.composite
def schedules(draw):
    count = draw(st.integers(1, 25))
    pairing = draw(st.sampled_from(["nearest", "random", "repeat"]))
    env = tally_env(count=count, k=draw(st.integers(1, 4)), pairing=pairing)
    width, steps = draw(st.integers(1, count)), draw(st.integers(1, 30))
    return env, Schedule(env, steps, width, draw(st.integers(0, 9)))


def by_step(schedule):
    return [list(rows) for _, rows in groupby(schedule, lambda row: row["step"])]


@given(schedules())
def test_a_tasks_harnesses_fall_on_successive_steps_in_every_epoch(case):
    env, schedule = case
    steps, k = by_step(schedule), env.assigner.k
    assert [rows[0]["step"] for rows in steps] == list(range(schedule.steps))
    assert sum(map(len, steps)) == len(schedule)
    for step, rows in enumerate(steps):
        tasks = [row["task"] for row in rows]
        assert len(set(tasks)) == len(tasks) == schedule.tasks_per_step
        assert tasks == [row["task"] for row in steps[step - step % k]]
        assert [row["harness"] for row in rows] == [env.assigner(t)[step % k].name for t in tasks]


@given(schedules())
def test_no_task_gets_more_than_one_visit_ahead(case):
    env, schedule = case
    visits = Counter(dict.fromkeys(env.task_ids, 0))
    for rows in by_step(schedule)[:: env.assigner.k]:
        visits.update(row["task"] for row in rows)
        assert max(visits.values()) - min(visits.values()) <= 1


@settings(max_examples=60)
@given(schedules(), st.integers(0, 30), st.integers(1, 7))
def test_resuming_and_splitting_only_select_rows(case, start, workers):
    _, schedule = case
    start, whole = min(start, schedule.steps), list(schedule)
    for worker in range(workers):
        expected = [row for row in whole[worker::workers] if row["step"] >= start]
        assert list(schedule.rows(start, worker, workers)) == expected


def test_epochs_and_seeds_reshuffle_but_keep_harnesses():
    env = tally_env(count=20)
    epochs = [
        rows[start : start + 40]
        for rows in (list(Schedule(env, 8, 10, seed)) for seed in (0, 1))
        for start in (0, 40)
    ]
    assert len({tuple(row["task"] for row in rows) for rows in epochs}) == 4
    assert len({frozenset((r["task"], r["harness"]) for r in rows) for rows in epochs}) == 1
    assert len({row["seed"] for rows in epochs for row in rows}) == 160


def test_a_longer_schedule_extends_a_shorter_one():
    env = tally_env()
    assert list(Schedule(env, 20, 4))[:28] == list(Schedule(env, 7, 4))


def test_the_order_in_which_tasks_are_listed_changes_nothing():
    forwards, backwards = tally_env(), tally_env()
    backwards.family.task_ids.reverse()
    assert list(Schedule(forwards, 9, 4)) == list(Schedule(backwards, 9, 4))


def test_a_schedule_can_be_sent_to_another_process():
    schedule = Schedule(tally_env(), 4, 2)
    assert list(pickle.loads(pickle.dumps(schedule))) == list(schedule)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda env: Schedule(env), "cannot hold 16 different tasks: tally has 6"),
        (lambda env: Schedule(env, 0, 2), "steps must be"),
        (lambda env: Schedule(env, 4, 2, -1), "seed must be"),
        (lambda env: Schedule("HarnessScaled-ClawGym-v0"), "gym.make"),
        (lambda env: Schedule(env, 4, 2).rows(5), "past the schedule's 4 steps"),
        (lambda env: Schedule(env, 4, 2).rows(0, 2, 2), "numbered 0 to 1"),
    ],
)
def test_mistakes_are_named_at_once(call, cause):
    with pytest.raises(UsageError, match=cause):
        call(tally_env())


def test_a_missing_package_names_its_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(UsageError, match="pip install"):
        Schedule(tally_env(), 4, 2).dataset()
