"""How often a 95% interval holds the truth, summed exactly over every outcome of a few tasks."""

import numpy as np
import pytest
from scipy.special import gammaln, xlogy

from harness_gym.stats import (
    Scale,
    bootstrap,
    clustered_mean,
    paired_comparison,
    paired_difference,
    within_regression,
)
from harness_gym.stats.paired import change_from_repeats

TASKS = range(3, 31)
UNIT = Scale(0, 1)


def worst_coverage(counts, estimates, chances, truths):
    """`counts` has a row for each outcome, and `chances` one for each truth."""
    counts = np.array(counts)
    ways = gammaln(counts[0].sum() + 1) - gammaln(counts + 1).sum(axis=1)
    odds = np.exp(ways + xlogy(1, np.maximum(chances, 1e-300)) @ counts.T)
    assert np.allclose(odds.sum(axis=1), 1)
    low, high = np.array([(each.low, each.high) for each in estimates]).T
    return (odds * ((low <= truths[:, None]) & (truths[:, None] <= high))).sum(axis=1).min()


def test_a_mean_of_passes_is_covered():
    truths, worst = np.linspace(0.02, 0.98, 961), 1
    for tasks in TASKS:
        counts = [(passed, tasks - passed) for passed in range(tasks + 1)]
        found = [clustered_mean([1] * passed + [0] * failed) for passed, failed in counts]
        chances = np.column_stack([truths, 1 - truths])
        worst = min(worst, worst_coverage(counts, found, chances, truths))
    print(f"the worst coverage of a mean is {worst:.4f}")
    assert worst >= 0.92


def test_a_paired_difference_is_covered_however_the_runs_are_correlated():
    # Any two scores from 0.02 to 0.98, with any overlap, give such chances of a gain and a loss.
    grid = [
        (up, down, 100 - up - down) for up in range(97) for down in range(min(up, 100 - up) + 1)
    ]
    chances, worst = np.array(grid) / 100, 1
    truths = chances[:, 0] - chances[:, 1]
    for tasks in TASKS:
        counts = [(u, d, tasks - u - d) for u in range(tasks + 1) for d in range(tasks + 1 - u)]
        found = [
            paired_difference(
                dict(enumerate([0] * up + [1] * (down + tied))),
                dict(enumerate([1] * up + [0] * down + [1] * tied)),
            )
            for up, down, tied in counts
        ]
        worst = min(worst, worst_coverage(counts, found, chances, truths))
    print(f"the worst coverage of a paired difference is {worst:.4f}")
    assert worst >= 0.92


@pytest.mark.parametrize(("score", "ends"), [(0, (0, 0.43)), (1, (0.57, 1)), (0.5, (0.28, 0.72))])
def test_five_tasks_that_agree_leave_room(score, ends):
    found = clustered_mean([score] * 90, list("abcde") * 18, UNIT)
    assert (found.low, found.high) == pytest.approx(ends, abs=0.005)


@pytest.mark.parametrize("after", [1, 0.3, 4])
def test_three_tasks_that_all_differ_may_be_chance(after):
    first, second = dict.fromkeys("abc", 0), dict.fromkeys("abc", after)
    for found in (
        paired_difference(first, second),
        paired_comparison(first, second, Scale.of([after])).change,
        within_regression([[0], [1]] * 3, [0, after] * 3, "aabbcc")[0],
        change_from_repeats([(task, [0], after) for task in "abc"]).value,
        bootstrap(np.mean, [after] * 3),
    ):
        assert found.p == pytest.approx(0.25)
        assert found.low < 0 < found.high


@pytest.mark.parametrize("tasks", [2, 30, 3000])
@pytest.mark.parametrize(("before", "after"), [(0, 0), (0, 1), (0.4, 0.4), (0.4, 0.7), (3, 5)])
def test_no_interval_is_a_point_and_no_p_is_zero(tasks, before, after):
    first, second = (dict.fromkeys(range(tasks), score) for score in (before, after))
    scale = Scale.of([before, after])
    for found in (
        clustered_mean(second.values()),
        clustered_mean(second.values(), scale=scale),
        paired_difference(first, second),
        paired_comparison(first, second, scale).change,
    ):
        assert found.low <= found.estimate <= found.high and found.low < found.high
        assert found.p > 0
