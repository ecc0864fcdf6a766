"""The multi-turn tasks of the Berkeley Function Calling Leaderboard."""

from harness_gym.envs.bfcl.family import BFCL

__all__ = ["BFCL"]
