"""ClawGym: workspace tasks with a request in prose, input files and a checker."""

from harness_gym.envs.clawgym.family import ClawGym

__all__ = ["ClawGym"]
