"""HotpotQA's questions, in the distractor setting."""

from harness_gym.envs.hotpotqa.family import HotpotQA

__all__ = ["HotpotQA"]
