"""Finds a good configuration within a budget of episodes, and confirms it on held-out tasks."""

from harness_gym.controllers.tuning.result import Tuning
from harness_gym.controllers.tuning.tune import Confirmation, Search, confirm, tune

__all__ = ["Confirmation", "Search", "Tuning", "confirm", "tune"]
