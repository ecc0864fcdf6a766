"""Tasks in Harbor's format: an instruction, a container image and a checker."""

from harness_gym.envs.harbor.family import Harbor

__all__ = ["Harbor"]
