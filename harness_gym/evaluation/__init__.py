"""Measures which parts of a harness a policy leans on."""

from harness_gym.evaluation.ablation.running import ablate
from harness_gym.evaluation.comparison import compare
from harness_gym.evaluation.ladder import evaluate_ladder
from harness_gym.evaluation.running import evaluate

__all__ = ["ablate", "compare", "evaluate", "evaluate_ladder"]
