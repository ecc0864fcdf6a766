"""Intervals that treat the task, not the episode, as the unit of evidence."""

from harness_gym.stats.corrections import holm
from harness_gym.stats.estimate import Estimate
from harness_gym.stats.means import bootstrap, clustered_mean, paired_difference
from harness_gym.stats.regression import within_regression

__all__ = [
    "Estimate",
    "bootstrap",
    "clustered_mean",
    "holm",
    "paired_difference",
    "within_regression",
]
