"""Ways to choose among configurations. They know a space only by its factors' levels."""

from collections.abc import Sequence

from harness_gym.controllers.optimisers.base import Optimiser, Trial
from harness_gym.controllers.optimisers.screening import ScreenThenSample
from harness_gym.controllers.optimisers.unstructured import Bandit, Random, Reinforce, Static
from harness_space.errors import UsageError, suggestion

OPTIMISERS: dict[str, type[Optimiser]] = {
    "effects": ScreenThenSample,
    "random": Random,
    "bandit": Bandit,
    "reinforce": Reinforce,
    "static": Static,
}


def make_optimiser(
    name: str,
    levels: Sequence[int],
    *,
    start: int = 0,
    warm: bool = False,
    best_reward: float = 1.0,
    seed: int = 0,
) -> Optimiser:
    if name not in OPTIMISERS:
        raise UsageError(f"there is no optimiser {name!r}. {suggestion(name, OPTIMISERS)}")
    return OPTIMISERS[name](levels, start, warm, best_reward, seed)


__all__ = ["Optimiser", "Trial", "make_optimiser"]
