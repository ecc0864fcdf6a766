"""How the scratchpad's skill bank learns: consolidation, both training stages, and the analyses."""

from harness_gym.skills.consolidation import consolidate
from harness_gym.skills.evolve import evolve
from harness_gym.skills.hook import BankHook
from harness_gym.skills.result import analysis_sections
from harness_gym.skills.searcher import play_searcher
from harness_gym.skills.sft import export_sft
from harness_gym.skills.update import update_bank

__all__ = [
    "BankHook",
    "analysis_sections",
    "consolidate",
    "evolve",
    "export_sft",
    "play_searcher",
    "update_bank",
]
