"""Finds a good configuration within a budget of episodes, and confirms it on held-out tasks."""

from harness_gym.controllers.tuning.outcome import Tuning
from harness_gym.controllers.tuning.running import confirm, tune

__all__ = ["Tuning", "confirm", "tune"]
