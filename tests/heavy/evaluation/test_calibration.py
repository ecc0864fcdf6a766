"""Simulated pass-or-fail runs of 50 tasks under the default design, where the truth is known."""

from collections import defaultdict
from statistics import fmean

import pytest

from harness_gym.report.effects import estimate_effects
from support.planted import SPACE, simulated_rows

pytestmark = pytest.mark.heavy
RUNS = 2000


def test_intervals_cover_the_truth_95_times_in_100():
    def chance(name, ability, quirk):
        # Tasks differ in how much T2 hurts, which intervals that ignore tasks would miss.
        t2 = (0.2 + 0.2 * quirk) * ("T2" in name)
        return 0.75 + 0.15 * ability - t2 - 0.15 * ("O2" in name and "W1" in name)

    truth = {"T2": -0.2, "O2": -0.05, "W1": -0.05, "O2:W1": -0.15}
    covered = defaultdict(list)
    for seed in range(RUNS):
        effects = estimate_effects(simulated_rows(seed, chance), SPACE)
        for name, term in (effects.main | effects.interactions).items():
            covered[name].append(term["low"] <= truth.get(name, 0) <= term["high"])
    rates = {name: fmean(hits) for name, hits in covered.items()}
    print(f"coverage from {min(rates.values())} to {max(rates.values())}; T2 {rates['T2']}")
    assert len(rates) == 10 + 40
    assert all(0.93 <= rate <= 0.97 for rate in rates.values()), rates


def test_without_an_effect_nine_runs_in_ten_report_nothing():
    def chance(name, ability, quirk):
        return 0.5 + 0.3 * ability + 0.15 * quirk * ("T2" in name)

    runs = (simulated_rows(RUNS + seed, chance) for seed in range(RUNS))
    quiet = fmean(not estimate_effects(rows, SPACE).significant() for rows in runs)
    print(f"no finding in {quiet} of runs")
    assert quiet >= 0.9
