import numpy as np
import pytest
from scipy import stats

from harness_gym.stats import (
    Estimate,
    bootstrap,
    clustered_mean,
    holm,
    paired_difference,
    within_regression,
)


def assert_is_t_test(found, sample):
    expected = stats.ttest_1samp(sample, 0)
    assert (found.estimate, found.low, found.high, found.p) == pytest.approx(
        (np.mean(sample), *expected.confidence_interval(), expected.pvalue), abs=1e-7
    )


def test_a_task_counts_once_however_many_episodes_it_has():
    assert_is_t_test(clustered_mean([1, 1, 1, 0, 0, 0.5], "aaaabc"), [0.75, 0, 0.5])


def test_one_task_gives_no_interval():
    assert clustered_mean([0, 1], "aa") == Estimate(0.5)
    assert within_regression([[0], [1], [0], [1]], [0, 1, 0, 0], "aaaa") == [Estimate(0.5)]


@pytest.mark.parametrize("values", [[], [1, float("nan")]])
def test_a_mean_of_nothing_is_refused(values):
    with pytest.raises(ValueError, match="unscored"):
        clustered_mean(values)


def test_pairing_uses_the_tasks_on_both_sides():
    found = paired_difference({"a": 0, "b": 0.5, "c": 1, "d": 1}, {"a": 0.2, "b": 1, "c": 1})
    assert_is_t_test(found, [0.2, 0.5, 0])


def test_holm_steps_down_and_never_reorders():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]
    assert holm([]) == []


@pytest.mark.parametrize("p", [float("nan"), -0.1, 2])
def test_holm_refuses_what_is_no_p_value(p):
    with pytest.raises(ValueError, match="from 0 to 1"):
        holm([p, 0.5])


def test_a_bootstrap_of_a_mean_is_close_to_the_t_interval_and_repeats():
    sample = np.random.default_rng(0).normal(0.3, 1, 200).tolist()
    found, expected = bootstrap(np.mean, sample), clustered_mean(sample)
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high), abs=0.015)
    assert found.p < 0.01
    assert found == bootstrap(np.mean, sample)


def test_a_balanced_regression_is_a_t_test_on_each_tasks_own_contrast():
    scores = np.random.default_rng(1).random((12, 3))
    design = np.tile(np.eye(3)[:, 1:], (12, 1))
    found = within_regression(design, scores.ravel(), np.repeat(range(12), 3).tolist())
    for level in (1, 2):
        assert_is_t_test(found[level - 1], scores[:, level] - scores[:, 0])


def test_an_unbalanced_regression_matches_the_textbook_formulas_with_dummies():
    generator = np.random.default_rng(2)
    tasks = np.repeat(range(12), generator.integers(2, 9, 12))
    design = generator.integers(2, size=(len(tasks), 3))
    y = generator.random(len(tasks)) * (1 + design[:, 0]) + tasks

    x = np.column_stack([design, np.eye(12)[tasks]])
    solver = np.linalg.pinv(x)
    annihilator = np.eye(len(y)) - x @ solver
    for column, found in enumerate(within_regression(design, y, tasks.tolist())):
        g = []
        for rows in (tasks == task for task in range(12)):
            sizes, axes = np.linalg.eigh(annihilator[np.ix_(rows, rows)])
            root = axes * [size**-0.5 if size > 1e-9 else 0 for size in sizes] @ axes.T
            g.append(annihilator[:, rows] @ root @ solver[column, rows])
        g = np.array(g)
        freedom = np.trace(g @ g.T) ** 2 / ((g @ g.T) ** 2).sum()
        expected = stats.t.interval(0.95, freedom, solver[column] @ y, np.linalg.norm(g @ y))
        assert (found.low, found.high) == pytest.approx(expected, abs=1e-7)


def test_columns_that_cannot_be_told_apart_give_none():
    twin, free, per_task = [0, 1, 0, 1] * 2, [0, 0, 1, 1] * 2, [0] * 4 + [1] * 4
    design = np.column_stack([twin, twin, free, per_task])
    found = within_regression(design, np.multiply(free, 0.3) + twin, "aaaabbbb")
    assert [each and each.estimate for each in found] == [None, None, 0.3, None]
    assert within_regression(np.zeros((0, 2)), [], []) == [None, None]


def test_a_column_that_varies_in_one_task_alone_gets_no_interval():
    found = within_regression([[0], [1], [0], [0], [0], [0]], [0, 1, 0, 1, 1, 0], "aabbcc")
    assert found == [Estimate(1)]


def test_two_noisy_tasks_that_agree_by_chance_are_not_certainty():
    (found,) = within_regression([[0], [0], [1], [1]] * 2, [0, 1, 1, 1] * 2, "aaaabbbb")
    assert found.estimate == 0.5
    assert found.low < 0


def test_rounding_error_is_not_an_effect():
    design = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (20, 1))
    tasks = np.repeat(range(20), 4)
    found = within_regression(design, 0.1 * tasks - 0.3 * design[:, 0], tasks.tolist())
    assert [(each.estimate, each.p < 0.05) for each in found] == [(-0.3, True), (0, False)]
    assert all(each.low < each.estimate < each.high and each.p > 0 for each in found)
