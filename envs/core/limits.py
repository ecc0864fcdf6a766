"""The bounds on one episode."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from harness_space.errors import UsageError, suggestion, whole_number


@dataclass(frozen=True)
class Limits:
    """Pass one, or a dict of some of its fields, as `limits=`.

    `step_seconds` is what the slow calls of one message may take together before the rest are left
    unrun. By default it is three times `command_seconds`.
    """

    command_seconds: float = 60
    checker_seconds: float = 120
    output_chars: int = 16_000
    flood_bytes: int = 64 * 2**20
    action_bytes: int = 1_000_000
    memory_bytes: int = 2 * 2**30
    processes: int = 256
    disk_bytes: int = 512 * 2**20
    step_seconds: float | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is int:
                number = whole_number(f"limits.{field.name}", value, 1)
                object.__setattr__(self, field.name, number)
            elif value is None and field.default is None:
                continue
            elif not isinstance(value, int | float) or not 0 < value < math.inf:
                raise UsageError(f"limits.{field.name} must be a positive number, not {value!r}")

    @classmethod
    def of(cls, given: "Limits | Mapping[str, Any] | None") -> "Limits":
        if isinstance(given, Limits):
            return given
        if given is not None and not isinstance(given, Mapping):
            raise UsageError(f"limits must be a Limits or a dict, not {given!r}")
        known = [field.name for field in fields(cls)]
        for name in given or {}:
            if name not in known:
                raise UsageError(f"there is no limit {name!r}. {suggestion(name, known)}")
        return cls(**(given or {}))
