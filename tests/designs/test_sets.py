from math import prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import orthogonal_designs as designs
from harness_space import UsageError, harness_set
from harness_space.hashing import stable_hash
from support.counting import distance, is_balanced, space_with
from support.tally import tally_env


def runs(name, space="paper"):
    return [harness.levels for harness in harness_set(name, space)]


def test_the_varied_set_varies_every_component():
    varied = runs("train-varied")
    assert len(varied) == 18 and is_balanced(varied, [3] * 5, 2)
    assert designs.word_length_pattern(varied)[3:].tolist() == [6, 5.5, 1]
    assert designs.exposure(varied) == pytest.approx(np.ones(18))
    assert designs.differing_shares(varied).min() >= 0.4
    assert designs.differing_shares(varied).sum() == pytest.approx(7 / 3)


def test_the_orthogonal_held_out_set_has_strength_two():
    held_out = runs("heldout-orthogonal")
    assert len(held_out) == 18 and is_balanced(held_out, [3] * 5, 2)


@pytest.mark.parametrize("held_out", ["heldout", "heldout-orthogonal"])
@pytest.mark.parametrize(
    "trained", ["train", "train-varied", "base", "cover", "random", "random:150:3", "balanced:12"]
)
def test_no_training_set_meets_a_held_out_one(trained, held_out):
    assert set(runs(trained)).isdisjoint(runs(held_out))


@pytest.mark.parametrize(
    ("name", "expected"),
    [("heldout-orthogonal", 867780), ("random", 344995), ("balanced:12", 756147)],
)
def test_derived_sets_never_drift(name, expected):
    """Results are compared across versions and machines by a set's name."""
    assert stable_hash(*harness_set(name)) % 10**6 == expected


@pytest.mark.parametrize(
    ("arguments", "size", "k", "distances"),
    [
        ({}, 18, 2, {2}),
        ({"harnesses": "base"}, 1, 1, set()),
        ({"harnesses": "cover"}, 3, 2, {5}),
        ({"harnesses": "random"}, 18, 2, {1, 2, 3}),
        ({"harnesses": "all"}, 243, 2, {1}),
        ({"k": 1}, 18, 1, set()),
        ({"k": 4}, 18, 4, {2, 3}),
        ({"pairing": "random"}, 18, 2, {2, 3, 4, 5}),
        ({"pairing": "repeat"}, 18, 2, {0}),
    ],
    ids=str,
)
def test_each_ablation_is_one_argument(arguments, size, k, distances):
    env = tally_env(count=100, **arguments)
    infos = [env.reset(seed=0 if n == 0 else None)[1] for n in range(100 * k)]
    assert len(env.harnesses) == size
    met = set()
    for start in range(0, len(infos), k):
        group = infos[start : start + k]
        assert len({info["task"] for info in group}) == 1
        anchor, *partners = (env.space.harness(info["harness"]).levels for info in group)
        met |= {distance(anchor, partner) for partner in partners}
    assert met == distances


def test_the_small_sets_are_what_they_say():
    assert runs("base") == [(0,) * 5]
    assert runs("cover") == [(0,) * 5, (1,) * 5, (2,) * 5]
    assert runs("random") == runs("random:18:0") != runs("random:18:1")
    assert is_balanced(runs("balanced:27"), [3] * 5, 2)


@settings(max_examples=30)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=7))
def test_any_space_gets_a_training_set_and_a_disjoint_held_out_set(levels):
    space = space_with(levels)
    trained = runs("train", space)
    assert len(set(trained)) == len(trained) and is_balanced(trained, levels, 2)
    cover = runs("cover", space)
    assert len(cover) == max(levels)
    assert [len(set(column)) for column in zip(*cover, strict=True)] == levels
    if len(trained) == prod(levels):
        with pytest.raises(UsageError, match="nothing to hold out"):
            runs("heldout", space)
        return
    held_out = runs("heldout", space)
    assert len(set(held_out) - set(trained)) == len(held_out)
    assert len(held_out) == min(len(trained), prod(levels) - len(trained))


@pytest.mark.parametrize(
    "levels",
    [[3] * 6, [4, 3, 3, 3, 3], [3, 2, 3, 3, 3], [3, 3, 1, 3, 3], [2] * 3, [4] * 5],
    ids=str,
)
def test_the_usual_changes_keep_an_orthogonal_held_out_set(levels):
    assert is_balanced(runs("heldout", space_with(levels)), levels, 2)


@pytest.mark.parametrize("levels", [[2, 2, 2, 2, 3, 3, 5], [3, 3, 3, 3, 3, 5, 5]], ids=str)
def test_a_smallest_array_that_repeats_a_run_is_passed_over(levels):
    trained = runs("train", space_with(levels))
    assert len(set(trained)) == len(trained) and is_balanced(trained, levels, 2)


def test_a_listed_training_set_moves_the_held_out_set():
    space = space_with([2, 2], train=["A0B0", "A1B1"])
    assert sorted(runs("heldout", space)) == [(0, 1), (1, 0)]
    with pytest.raises(UsageError, match="no strength-2 array"):
        runs("heldout-orthogonal", space)


def test_a_listed_held_out_set_may_not_meet_the_training_set():
    with pytest.raises(UsageError, match=r"A0B0C0 under sets\.heldout"):
        runs("heldout", space_with([3, 3, 3], heldout=["A0B0C0"]))


def test_a_space_too_large_for_an_array_has_a_way_out():
    space = space_with([9, 9, 8, 8, 7, 7, 5, 5])
    for name in ("train", "heldout", "all"):
        with pytest.raises(UsageError, match="balanced:<count>"):
            runs(name, space)
    assert len(set(runs("balanced:40", space))) == 40


def test_a_python_set_gives_one_order_in_every_process():
    names = {harness.name for harness in harness_set("train")}
    assert [harness.name for harness in harness_set(names)] == sorted(names)


@pytest.mark.parametrize(
    ("harnesses", "cause"),
    [
        ("trian", "Named sets: .*train-varied"),
        ("", "empty"),
        ([], "empty"),
        (3, "a name or a list"),
        ("S0T0O0C0W0, S0T0O0C0W0", "twice"),
        ("random:0", "from 1 to"),
        ("balanced:243", "from 1 to"),
    ],
)
def test_mistakes_are_named(harnesses, cause):
    with pytest.raises(UsageError, match=cause):
        harness_set(harnesses)
