"""The properties of the sets in Bai et al., Harness Scaling (arXiv 2610.29458)."""

from collections import Counter

import numpy as np
import pytest

import orthogonal_designs as designs
from harness_space import harness_set
from support.counting import distance

PUBLISHED = """
    00000 01111 02222 10011 11122 12200 20102 21210 22021
    00221 01002 02110 10120 11201 12012 20212 21020 22101
"""
TRAIN = np.array([harness.levels for harness in harness_set("train")])
HELD_OUT = np.array([harness.levels for harness in harness_set("heldout")])
APART = designs.hamming_distances(TRAIN) + 9 * np.eye(18, dtype=int)


def test_the_default_array_is_the_published_one_in_order():
    for design in (TRAIN, designs.orthogonal_array([3] * 5)):
        assert ["".join(map(str, run)) for run in design] == PUBLISHED.split()


def test_nearest_neighbours_are_at_distance_two_and_six_rows_have_two():
    assert set(APART.min(axis=1)) == {2}
    assert Counter((APART == 2).sum(axis=1)) == {1: 12, 2: 6}


def test_random_ties_give_equal_exposure_and_the_first_index_does_not():
    assert designs.exposure(TRAIN, 2) == pytest.approx(np.ones(18))
    by_first_index = (1 + np.bincount(APART.argmin(axis=1), minlength=18)) / 2
    assert (by_first_index.min(), by_first_index.max()) == (0.5, 1.5)


def test_pairs_never_differ_in_the_system_prompt():
    assert designs.differing_shares(TRAIN, 2).round(2).tolist() == [0, 0.83, 0.17, 0.17, 0.83]


def test_exposure_is_unequal_with_three():
    # A row with one neighbour at distance 2 draws its second partner from those at distance 3.
    drawing = (APART == 3) & ((APART == 2).sum(axis=1, keepdims=True) == 1)
    partners = (APART == 2) + drawing / (APART == 3).sum(axis=1, keepdims=True)
    exposure = designs.exposure(TRAIN, 3)
    assert exposure == pytest.approx((1 + partners.sum(axis=0)) / 3)
    assert (exposure.min(), exposure.max()) == pytest.approx((19 / 21, 25 / 21))


def test_word_length_pattern():
    assert designs.word_length_pattern(TRAIN).tolist() == [1, 0, 0, 7, 3.5, 2]


def test_the_held_out_set_is_balanced_by_component_but_not_by_pair():
    assert designs.strength_of(HELD_OUT) == 1
    assert set(np.ravel(list(designs.pair_counts(HELD_OUT).values()))) == {1, 2, 3}
    nearest = [min(distance(run, trained) for trained in TRAIN) for run in HELD_OUT]
    assert Counter(nearest) == {1: 8, 2: 10}
