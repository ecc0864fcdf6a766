"""OApackage is an independent implementation of the same measures."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import orthogonal_designs as designs
from orthogonal_designs import DesignError, orthogonal_array
from support.counting import is_balanced


@st.composite
def any_design(draw):
    """Its levels are sorted and all shown, because OApackage reads them from the array."""
    levels = sorted(draw(st.lists(st.integers(2, 5), min_size=2, max_size=6)), reverse=True)
    if draw(st.booleans()):
        design = orthogonal_array(levels, draw(st.integers(1, 2)))
        if len(design) <= 150:
            return design, levels
    run = st.tuples(*(st.integers(0, count - 1) for count in levels))
    rows = draw(st.lists(run, min_size=1, max_size=20))
    return np.vstack([np.arange(levels[0])[:, None] % levels, rows]), levels


@pytest.fixture(scope="module")
def oapackage():
    return pytest.importorskip("oapackage")


@pytest.mark.filterwarnings("ignore:arraydata_t")
@settings(max_examples=60)
@given(case=any_design())
def test_oapackage_agrees(oapackage, case):
    design, levels = case
    theirs = oapackage.array_link(design)
    assert designs.word_length_pattern(design, levels) == pytest.approx(theirs.GWLP(), abs=1e-9)
    assert designs.strength_of(design, levels) == theirs.strength()
    assert designs.distance_distribution(design) == pytest.approx(
        oapackage.distance_distribution(theirs)
    )
    assert designs.imbalance(design, levels).aliasing == pytest.approx(
        sum(theirs.GWLP()[1:3]), abs=1e-9
    )


def test_the_ten_arrays_of_18_runs(oapackage):
    kind = oapackage.arraydata_t(3, 18, 2, 5)
    found = [kind.create_root()]
    for _ in range(3):
        found = oapackage.extend_arraylist(found, kind)
    arrays = [np.array(each) for each in found]
    assert len(arrays) == 10
    best = min(arrays, key=lambda design: tuple(designs.word_length_pattern(design)))
    assert designs.word_length_pattern(best)[3:].tolist() == [5, 7.5, 0]
    assert not designs.distance_distribution(best)[1:3].any()
    assert designs.differing_shares(best).sum() == pytest.approx(3)


@settings(max_examples=40)
@given(any_design())
def test_strength_and_pair_counts_match_plain_counting(case):
    design, levels = case
    strength = designs.strength_of(design, levels)
    assert strength == 0 or is_balanced(design, levels, strength)
    assert strength == len(levels) or not is_balanced(design, levels, strength + 1)
    for (i, j), table in designs.pair_counts(design, levels).items():
        for (a, b), count in np.ndenumerate(table):
            assert count == sum(run[i] == a and run[j] == b for run in design)


def test_a_level_that_never_appears_counts_against_balance():
    design = orthogonal_array([2, 2, 2])
    assert designs.strength_of(design, [3, 2, 2]) == 0
    assert designs.imbalance(design, [3, 2, 2]).level_gap == 2


def test_exposure_and_shares_on_a_case_worked_by_hand():
    # The first two are each other's nearest; the third is nearest to the second.
    design = [[0, 0, 0], [0, 0, 1], [1, 1, 1]]
    assert designs.exposure(design).tolist() == [1, 1.5, 0.5]
    assert designs.differing_shares(design) == pytest.approx([1 / 3, 1 / 3, 2 / 3])
    assert designs.exposure(design, 2, "random").tolist() == [1, 1, 1]
    assert designs.differing_shares(design, 2, "random") == pytest.approx([2 / 3] * 3)
    assert not designs.differing_shares(design, 5, "repeat").any()


@pytest.mark.parametrize("design", [[], [1, 2], [[0, 1], [0]], [[0.5]], [[-1]], [["0"]], None])
def test_what_is_no_design_is_refused(design):
    with pytest.raises(DesignError, match="design"):
        designs.strength_of(design)


@pytest.mark.parametrize("levels", [[2], [2, 2]])
def test_levels_must_fit_the_design(levels):
    with pytest.raises(DesignError, match="factor"):
        designs.pair_counts([[0, 2]], levels)
