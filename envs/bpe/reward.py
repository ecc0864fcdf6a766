"""The cost-aware reward."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from harness_gym.envs.bpe.evidence import VERBS
from harness_gym.envs.bpe.wording import folded

DIVERSITIES = ("verb_ratio", "bpe_coverage")

_TASK_WEIGHT = 10.0
_PENALTY = 0.1
_MOST_REPEATS = 10
_VERB = re.compile(r"[^\s\[]*")


def diversity_weight(update: int, anneal_updates: int = 150) -> float:
    """The weight of the diversity bonus at a point in training.

    Args:
        update: Training updates finished so far.
        anneal_updates: Updates over which the weight falls to zero.

    Returns:
        A weight that falls from 1 to 0 along half a cosine, and stays there.
    """
    return (1 + math.cos(math.pi * min(update, anneal_updates) / anneal_updates)) / 2


def reward_terms(
    *,
    score: float,
    steps: int,
    max_turns: int,
    diversity: float,
    weight: float,
    repeats: int,
    invalid: int,
) -> dict[str, float]:
    """The parts of a scratchpad episode's reward.

    Only a full score earns `efficiency`: giving up must not pay.

    Args:
        score: The task's score.
        steps: The actions taken.
        max_turns: The most actions allowed.
        diversity: How varied the actions were, from 0 to 1.
        weight: The weight of that, from `diversity_weight`.
        repeats: Actions that equalled the one before.
        invalid: Actions that were malformed or refused.

    Returns:
        The terms `task`, `efficiency`, `diversity`, `repeats` and `invalid`, whose sum is the
        reward.
    """
    return {
        "task": _TASK_WEIGHT * score,
        "efficiency": max(0, max_turns - steps) / max_turns if is_won(score) else 0.0,
        "diversity": weight * diversity,
        # Subtracting from zero keeps -0.0 out of the logs.
        "repeats": 0 - _PENALTY * min(repeats, _MOST_REPEATS),
        "invalid": 0 - _PENALTY * invalid,
    }


def is_won(score: float) -> bool:
    """A mean of checks that all passed may fall a rounding error short of 1."""
    return score >= 1 - 1e-9


def diversity_of(actions: Sequence[str], definition: str) -> float:
    verbs = [_VERB.findall(action)[0] for action in map(folded, actions) if action]
    if definition == "bpe_coverage":
        return len(set(verbs).intersection(VERBS)) / len(VERBS)
    return len(set(verbs)) / len(verbs) if verbs else 0.0


def repeats_in(actions: Sequence[str]) -> int:
    return sum(before == after for before, after in pairwise(map(folded, actions)))
