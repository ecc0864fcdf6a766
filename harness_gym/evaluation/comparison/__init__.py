"""Pairs two or more evaluations, such as before and after training."""

from harness_gym.evaluation.comparison.compare import compare
from harness_gym.evaluation.comparison.wording import in_words

__all__ = ["compare", "in_words"]
