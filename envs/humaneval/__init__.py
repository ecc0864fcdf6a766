"""HumanEval's programming problems, run in the sandbox."""

from harness_gym.envs.humaneval.family import HumanEval

__all__ = ["HumanEval"]
