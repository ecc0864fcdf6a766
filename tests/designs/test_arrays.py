from math import prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orthogonal_designs import (
    DesignError,
    arrays,
    imbalance,
    nearly_orthogonal_array,
    orthogonal_array,
    strength_of,
)
from orthogonal_designs.fields import field
from orthogonal_designs.plans import Plan
from orthogonal_designs.schemes import widest_scheme
from support.counting import is_balanced

LEVELS = st.lists(st.integers(2, 10), min_size=1, max_size=3).flatmap(
    lambda pool: st.lists(st.sampled_from(pool), min_size=1, max_size=12)
)
RULES = ("Rao bound", "divisibility rule", "Bose-Bush bound", "limit of")

SMALLEST = [
    *[(2, [3] * factors, 18) for factors in (5, 6, 7)],
    (2, [3] * 4, 9),
    (2, [2] + [3] * 7, 18),
    (2, [6] + [3] * 6, 18),
    (2, [3] * 13, 27),
    (2, [2] * 7, 8),
    (2, [4] + [2] * 4, 8),
    (2, [2] * 11, 12),
    (2, [4] * 5, 16),
    (2, [5] * 6, 25),
    (3, [2] * 4, 8),
    (3, [3] * 4, 27),
    # Rao-Hamming
    *[(2, [q] * (q + 1), q**2) for q in (7, 8, 9, 11, 16)],
    (2, [4] * 21, 64),
    (2, [3] * 40, 81),
    # Addelman-Kempthorne
    *[(2, [q] * (2 * q + 1), 2 * q**2) for q in (4, 5, 7, 8, 9)],
    (2, [3] * 25, 54),
    # Hadamard
    *[(2, [2] * (runs - 1), runs) for runs in range(4, 48, 4)],
    *[(3, [2] * (runs // 2), runs) for runs in (16, 24, 40)],
    # Bush, and ovoids
    *[(3, [q] * (q + 1), q**3) for q in (5, 7, 9)],
    (3, [4] * 6, 64),
    (3, [8] * 10, 512),
    (4, [5] * 6, 625),
    (3, [3] * 10, 81),
    (3, [4] * 12, 256),
    # Expanded, collapsed and crossed columns
    (2, [3] + [2] * 4, 12),
    (2, [6, 2, 2], 12),
    (2, [5] + [2] * 8, 20),
    (2, [4, 4, 4] + [2] * 6, 16),
    (2, [8] + [4] * 8, 32),
    (2, [2] * 11 + [3] * 12, 36),
    (2, [4, 3, 3, 3, 3], 36),
    (2, [6] * 3, 36),
    (2, [5] + [3] * 5, 45),
    (2, [4] * 13, 48),
    (2, [10] + [5] * 10, 50),
    (3, [3, 2, 2, 2, 2], 24),
    (4, [3] * 11, 243),
    (1, [2, 3, 4], 12),
    (2, [1, 3, 1, 3, 3], 9),
    (2, [1], 1),
    (5, [2, 3], 6),
]


@pytest.mark.parametrize(("strength", "levels", "runs"), SMALLEST, ids=str)
def test_families_reach_their_known_sizes(strength, levels, runs):
    design = orthogonal_array(levels, strength)
    assert design.shape == (runs, len(levels))
    assert design.dtype == np.int64
    assert not design[0].any()
    assert is_balanced(design, levels, strength)


@settings(max_examples=150)
@given(LEVELS, st.integers(1, 4), st.none() | st.integers(1, 400))
def test_a_request_gets_an_array_or_a_refusal_whose_advice_works(levels, strength, runs):
    try:
        designs = [orthogonal_array(levels, strength, runs)]
        assert runs in (None, len(designs[0]))
    except DesignError as error:
        assert any(rule in str(error) for rule in RULES)
        assert "The nearest size" in str(error)
        sizes = [size for size in error.nearest if size <= 2000]
        designs = [orthogonal_array(levels, strength, size) for size in sizes]
        assert [len(design) for design in designs] == sizes
    for design in designs:
        if len(design) <= 2000:
            assert is_balanced(design, levels, strength)


@given(st.lists(st.integers(1, 6), min_size=3, max_size=9), st.randoms(use_true_random=False))
def test_column_order_changes_nothing_but_the_columns(levels, random):
    shuffled = random.sample(levels, len(levels))
    design = orthogonal_array(shuffled)
    assert len(design) == len(orthogonal_array(levels))
    assert (design.max(axis=0) + 1).tolist() == shuffled


@pytest.mark.parametrize(
    ("levels", "runs", "rule", "nearest"),
    [
        ([3] * 5, 9, "Rao bound asks for at least 11", (18,)),
        ([3] * 5, 20, "multiple of 9", (18, 27)),
        ([3] * 8, 18, "Bose-Bush bound allows at most 7", (27,)),
        ([6] * 4, 36, "no construction here", (72,)),
        ([9, 9, 8, 8, 7, 7, 5, 5], None, "multiple of 6,350,400", ()),
    ],
)
def test_refusals_name_the_rule(levels, runs, rule, nearest):
    with pytest.raises(DesignError, match=rule) as refusal:
        orthogonal_array(levels, runs=runs)
    assert refusal.value.nearest == nearest


@pytest.mark.parametrize("runs", range(18, 244, 9))
def test_every_possible_size_of_the_papers_array_is_built(runs):
    assert is_balanced(orthogonal_array([3] * 5, runs=runs), [3] * 5, 2)


@pytest.mark.parametrize(("runs", "strength"), [(27, 2), (81, 4), (243, 5)])
def test_spare_runs_buy_strength_and_not_repeats(runs, strength):
    design = orthogonal_array([3] * 5, runs=runs)
    assert strength_of(design) == strength
    assert len(np.unique(design, axis=0)) == runs


@pytest.mark.parametrize(
    "arguments",
    [
        ([],), (3,), ("333",), ([3, 0],), ([3, 2.0],), ([True, 2],), ([[3]],), ([10**9],),
        ([2] * 1000,), ([3, 3], 0), ([3, 3], "2"), ([3, 3], 2, 0), ([3, 3], 2, 10**30),
    ],
)  # fmt: skip
def test_bad_requests_are_value_errors(arguments):
    with pytest.raises(DesignError):
        orthogonal_array(*arguments)


def test_a_faulty_construction_is_never_returned(monkeypatch):
    faulty = Plan(4, (2, 2, 2), lambda: np.array([[0, 0, 0], [0, 1, 1], [1, 0, 0], [1, 1, 1]]))
    monkeypatch.setattr(arrays, "smallest_plan", lambda *_: faulty)
    with pytest.raises(AssertionError, match="lacks strength 2"):
        orthogonal_array([2, 2, 2])


def test_changing_a_result_does_not_change_the_next():
    orthogonal_array(np.array([3, 2, 2, 2]))[:] = 9
    assert is_balanced(orthogonal_array([3, 2, 2, 2]), [3, 2, 2, 2], 2)


@pytest.mark.parametrize("order", [2, 4, 7, 8, 9, 25, 27, 32])
def test_fields_obey_the_axioms(order):
    add, times = field(order).add, field(order).multiply
    a, b, c = np.indices((order,) * 3)
    assert (times[a, add[b, c]] == add[times[a, b], times[a, c]]).all()
    assert (times[a, times[b, c]] == times[times[a, b], c]).all()
    assert (np.sort(times[1:, 1:]) == np.arange(1, order)).all()


@pytest.mark.parametrize("order", [2, 3, 4, 5, 8, 9])
def test_every_scheme_has_even_differences(order):
    gf = field(order)
    for rows in range(order, 110, order):
        widest = widest_scheme(rows, order)
        scheme = widest.build(widest.columns)
        assert scheme.shape == (rows, widest.columns)
        differences = gf.add[scheme[:, :, None], gf.negative[scheme][:, None, :]]
        apart = ~np.eye(widest.columns, dtype=bool)
        for element in range(order):
            assert ((differences == element).sum(axis=0)[apart] == rows // order).all()


@settings(max_examples=25)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=6), st.integers(1, 30))
def test_any_budget_gets_a_design_that_states_its_imbalance(levels, runs):
    design, stated = nearly_orthogonal_array(levels, runs)
    assert design.shape == (runs, len(levels))
    assert stated == imbalance(design, levels)
    assert stated.level_gap <= 1
    assert (stated.aliasing == 0) == is_balanced(design, levels, 2)
    if 2 * runs <= prod(levels):
        assert len(np.unique(design, axis=0)) == runs


@pytest.mark.parametrize(("levels", "runs"), [([3] * 5, 12), ([4, 3, 3, 3, 3], 18)])
def test_the_search_gets_pairs_as_even_as_whole_numbers_allow(levels, runs):
    design, stated = nearly_orthogonal_array(levels, runs)
    assert stated.pair_gap == 1
    assert (design == nearly_orthogonal_array(levels, runs)[0]).all()


def test_a_budget_that_fits_gets_the_exact_array():
    assert (nearly_orthogonal_array([3] * 5, 18)[0] == orthogonal_array([3] * 5)).all()
