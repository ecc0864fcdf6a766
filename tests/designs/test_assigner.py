from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness_space import Assigner, UsageError, harness_set
from orthogonal_designs import differing_shares, exposure
from support.counting import distance
from support.tally import tally_env

TRAIN = harness_set("train")
K, SEEDS = st.integers(1, 18), st.integers(0, 2**64)
SETS = st.sampled_from(["train", "train-varied", "heldout", "random"]).map(harness_set)


@given(SETS, K, SEEDS, st.text(), st.booleans())
def test_partners_are_the_nearest_in_order(harnesses, k, seed, task, dealt):
    anchor, *partners = Assigner(harnesses, k, seed, deal=[task] * dealt)(task)
    assert len({anchor, *partners}) == k
    nearest = sorted(distance(anchor.levels, other.levels) for other in harnesses)[1:k]
    assert [distance(anchor.levels, partner.levels) for partner in partners] == nearest


@given(K, SEEDS, st.text(), st.sampled_from(["nearest", "random", "repeat"]))
def test_a_larger_k_only_adds_partners(k, seed, task, pairing):
    chosen = Assigner(TRAIN, k, seed, pairing)(task)
    assert chosen == Assigner(TRAIN, 18, seed, pairing)(task)[:k]
    assert len(set(chosen)) == (1 if pairing == "repeat" else k)


@settings(max_examples=30)
@given(K, SEEDS, st.integers(1, 20), st.integers(1, 50))
def test_adding_tasks_changes_no_assignment(k, seed, count, added):
    few, many = (tally_env(count=n, k=k, assignment_seed=seed) for n in (count, count + added))
    later = {task: many.assigner(task) for task in reversed(many.task_ids)}
    assert all(few.assigner(task) == later[task] for task in few.task_ids)


def sampled(assigner, tasks=5400):
    """The exposure and the differing shares over many tasks."""
    groups = [assigner(f"task_{number}") for number in range(tasks)]
    uses = Counter(harness for group in groups for harness in group)
    levels = np.array([[harness.levels for harness in group] for group in groups])
    differing = (levels[:, 1:] != levels[:, :1]).sum(axis=(0, 1)) / tasks / max(assigner.k - 1, 1)
    return [uses[h] * 18 / tasks / assigner.k for h in assigner.harnesses], differing


@settings(max_examples=4)
@given(SEEDS)
@pytest.mark.parametrize("name", ["train", "train-varied"])
def test_two_harnesses_a_task_give_equal_exposure(name, seed):
    assert sampled(Assigner(harness_set(name), 2, seed))[0] == pytest.approx([1] * 18, abs=0.17)


@settings(max_examples=8)
@given(SETS, st.integers(1, 6), SEEDS, st.sampled_from(["nearest", "random"]))
def test_the_measures_predict_the_assigner(harnesses, k, seed, pairing):
    design = [harness.levels for harness in harnesses]
    uses, differing = sampled(Assigner(harnesses, k, seed, pairing))
    assert uses == pytest.approx(exposure(design, k, pairing), abs=0.25)
    assert differing == pytest.approx(differing_shares(design, k, pairing), abs=0.03)


@given(st.integers(1, 80), SEEDS)
def test_dealt_anchors_differ_by_at_most_one(count, seed):
    env = tally_env(count=count, even_anchors=True, assignment_seed=seed)
    anchors = Counter(env.assigner(task)[0] for task in env.task_ids)
    assert np.ptp([anchors[harness] for harness in TRAIN]) <= 1


@pytest.mark.parametrize(("name", "count"), [("train", 36), ("train-varied", 54)])
def test_whole_rounds_of_a_deal_give_exactly_equal_exposure(name, count):
    env = tally_env(count=count, harnesses=name, even_anchors=True)
    uses = Counter(harness for task in env.task_ids for harness in env.assigner(task))
    assert list(uses.values()) == [count // 9] * 18


def test_the_seed_changes_the_assignment():
    assert len({Assigner(TRAIN, seed=seed)("task") for seed in range(10)}) > 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"k": 0}, "at least 1"),
        ({"k": 19}, "more than the 18"),
        ({"k": 2.0}, "whole number"),
        ({"pairing": "nearst"}, "Did you mean 'nearest'"),
        ({"pairing": "repeat", "k": 10**12}, "at most"),
        ({"assignment_seed": -1}, "at least 0"),
        ({"even_anchors": "false"}, "True or False"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    with pytest.raises(UsageError, match=cause):
        tally_env(**arguments)
