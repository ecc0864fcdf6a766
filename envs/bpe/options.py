"""The scratchpad's arguments. `docs/bpe.md` describes them."""

import math
from dataclasses import dataclass

from harness_gym.envs.bpe.reward import DIVERSITIES
from harness_gym.envs.core.arguments import require_flag
from harness_space.dialogue import FREE_TURNS_PER_TURN
from harness_space.errors import UsageError, suggestion, whole_number

MODES = ("inline", "always_on", "env_only")


@dataclass(frozen=True)
class Options:
    max_turns: int
    mode: str = "inline"
    belief: bool = True
    plan: bool = True
    experience: bool = True
    charged: bool = True
    max_meta_actions: int | None = None
    top_k: int | None = None
    cost_aware: bool = True
    diversity: str = "verb_ratio"
    anneal_updates: int = 150
    constant_weight: float | None = None

    def __post_init__(self) -> None:
        for name, known in (("mode", MODES), ("diversity", DIVERSITIES)):
            if (given := getattr(self, name)) not in known:
                raise UsageError(f"there is no {name} {given!r}. {suggestion(given, known)}")
        for name in ("belief", "plan", "experience", "charged", "cost_aware"):
            require_flag(name, getattr(self, name))
        whole_number("max_turns", self.max_turns, 1)
        whole_number("anneal_updates", self.anneal_updates, 1)
        for name, least in (("max_meta_actions", 0), ("top_k", 1)):
            if (given := getattr(self, name)) is not None:
                whole_number(name, given, least)
        if self.free_calls > FREE_TURNS_PER_TURN * self.max_turns:
            raise UsageError(
                f"with charged=False, max_meta_actions is at most {FREE_TURNS_PER_TURN} x max_turns"
            )
        weight = self.constant_weight
        is_number = isinstance(weight, int | float) and not isinstance(weight, bool)
        if weight is not None and not (is_number and 0 <= weight < math.inf):
            raise UsageError(f"constant_weight must be a number of at least 0, not {weight!r}")

    @property
    def free_calls(self) -> int:
        """How many scratchpad calls the turn limit overlooks."""
        if self.charged:
            return 0
        return self.max_turns if self.max_meta_actions is None else self.max_meta_actions
