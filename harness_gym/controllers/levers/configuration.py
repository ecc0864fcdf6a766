"""The 729 configurations, and their names and numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from harness_space.errors import UsageError, suggestion

VALUES: dict[str, tuple[Any, ...]] = {
    "prompt_style": ("direct", "structured", "reflective"),
    "tool_policy": ("never", "when_needed", "always"),
    "memory_policy": ("none", "similar_successes", "successes_and_failures"),
    "planning_policy": ("none", "brief_plan", "plan_and_revise"),
    "verification_policy": ("none", "final_check", "stepwise"),
    "max_steps": (2, 4, 6),
}
LEVELS = (3,) * len(VALUES)
COUNT = 3 ** len(VALUES)


@dataclass(frozen=True, slots=True)
class Levers:
    prompt_style: str
    tool_policy: str
    memory_policy: str
    planning_policy: str
    verification_policy: str
    max_steps: int

    def __post_init__(self) -> None:
        for lever, values in VALUES.items():
            if (value := getattr(self, lever)) not in values:
                hint = suggestion(value, map(str, values))
                raise UsageError(f"{lever} cannot be {value!r}. {hint}")

    @classmethod
    def of(cls, given: Any) -> "Levers":
        """From a name, an index from 0 to 728, or six levels from 0 to 2."""
        if isinstance(given, Levers):
            return given
        if isinstance(given, str):
            *words, steps = given.strip().split("/")
            if len(words) != len(VALUES) - 1:
                raise UsageError(f"{given!r} does not name six levers, as {STATIC} does")
            values: list[Any] = [*words, {"2": 2, "4": 4, "6": 6}.get(steps, steps)]
            return cls(*values)
        try:
            levels = np.asarray(given)
        except ValueError:
            levels = np.asarray(None)
        if levels.dtype.kind in "iu":
            if levels.shape == () and 0 <= levels < COUNT:
                levels = np.array(np.unravel_index(levels, LEVELS))
            if levels.shape == (len(VALUES),) and ((levels >= 0) & (levels < 3)).all():
                return cls(*(each[n] for each, n in zip(VALUES.values(), levels, strict=True)))
        raise UsageError(
            f"levers are six whole numbers from 0 to 2, an index below {COUNT} or a name, "
            f"not {given!r}"
        )

    @property
    def levels(self) -> tuple[int, ...]:
        return tuple(values.index(getattr(self, lever)) for lever, values in VALUES.items())

    @property
    def index(self) -> int:
        return int(np.ravel_multi_index(self.levels, LEVELS))

    @property
    def name(self) -> str:
        return "/".join(str(getattr(self, lever)) for lever in VALUES)

    def __str__(self) -> str:
        return self.name


STATIC = Levers("structured", "when_needed", "none", "none", "none", 4)
"""The fixed levers of the baseline, from which a search starts by default."""
