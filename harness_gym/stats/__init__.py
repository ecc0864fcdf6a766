"""Intervals that treat the task, not the episode, as the unit of evidence."""

from harness_gym.stats.estimate import Estimate, Scale
from harness_gym.stats.means import bootstrap, clustered_mean
from harness_gym.stats.paired import paired_comparison, paired_difference
from harness_gym.stats.regression import within_regression
from harness_gym.stats.significance import holm, mark_significant, smallest_effect

__all__ = [
    "Estimate",
    "Scale",
    "bootstrap",
    "clustered_mean",
    "holm",
    "mark_significant",
    "paired_comparison",
    "paired_difference",
    "smallest_effect",
    "within_regression",
]
