"""Measures which parts of a harness a policy leans on."""

from harness_gym.evaluation.ablation.ablate import Ablation, ablate
from harness_gym.evaluation.comparison.compare import compare
from harness_gym.evaluation.evaluate import Evaluation, evaluate
from harness_gym.evaluation.ladder import Ladder, evaluate_ladder

__all__ = ["Ablation", "Evaluation", "Ladder", "ablate", "compare", "evaluate", "evaluate_ladder"]
