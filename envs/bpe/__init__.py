"""EvoHarness-RL's Belief, Progress and Experience scratchpad (Ning et al., arXiv 2608.05446)."""

from harness_gym.envs.bpe.bank import SkillBank
from harness_gym.envs.bpe.bank_file import read_bank, save_bank
from harness_gym.envs.bpe.family import use_bank
from harness_gym.envs.bpe.reward import diversity_weight, reward_terms

__all__ = ["SkillBank", "diversity_weight", "read_bank", "reward_terms", "save_bank", "use_bank"]
