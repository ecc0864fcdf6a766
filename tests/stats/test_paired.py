"""The test that an ablation uses, and the sensitivity that a dry run promises."""

import numpy as np
import pytest
from scipy import stats

from harness_gym.stats import smallest_effect
from harness_gym.stats.paired import change_from_repeats


def test_with_ample_noise_it_is_the_paired_t_test():
    before, after = np.random.default_rng(0).normal(size=(2, 15)).tolist()
    change = change_from_repeats([(task, [before[task]], after[task]) for task in range(15)]).value
    expected = stats.ttest_rel(after, before)
    assert (change.p, change.low) == pytest.approx(
        (expected.pvalue, expected.confidence_interval().low)
    )


def test_a_variant_that_happens_to_pass_every_time_is_not_called_better():
    blocks = [(task, [1, 1, 1, task % 2], 1) for task in range(20)]
    assert stats.ttest_1samp([0.25, 0] * 10, 0).pvalue < 0.001
    assert change_from_repeats(blocks).value.p > 0.05


def test_a_few_ties_do_not_prove_that_nothing_changes():
    change = change_from_repeats([(task, [1], 1) for task in range(10)]).value
    assert (change.estimate, change.low) == (0, pytest.approx(-0.226, abs=0.001))


def test_the_smallest_effect_is_found_about_four_times_in_five():
    effect, generator = smallest_effect(200, 200, tasks=20, tests=5), np.random.default_rng(0)
    first, second = (generator.binomial(10, 0.5 + s * effect / 2, (4000, 20)) for s in (1, -1))
    assert 0.78 < np.mean(stats.ttest_rel(first, second, axis=1).pvalue < 0.05 / 5) < 0.85
    assert smallest_effect(3, 3, tasks=3) is smallest_effect(99, 99, tasks=1) is None
