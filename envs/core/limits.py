"""The bounds on one episode."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from harness_space.errors import UsageError, suggestion, whole_number


@dataclass(frozen=True)
class Limits:
    """Pass one, or a dict of some of its fields, as `limits=`."""

    command_seconds: float = 60
    """A command is stopped after this long."""
    checker_seconds: float = 120
    """A checker is stopped after this long, and the score is 0."""
    output_chars: int = 16_000
    """The policy is shown this much of an output, from its head and its tail."""
    flood_bytes: int = 64 * 2**20
    """A command that prints more is stopped."""
    action_bytes: int = 1_000_000
    """A larger message is a format error."""
    memory_bytes: int = 2 * 2**30
    """For each process and for their sum. Outside a container, a watchdog keeps the sum."""
    processes: int = 256
    """Threads count too."""
    disk_bytes: int = 512 * 2**20
    """For each file, and by a watchdog for their sum. Past it, the largest files are deleted."""
    step_seconds: float | None = None
    """Once a message's slow calls have taken this long together, the rest are not run. By default
    it is three times `command_seconds`, and a call is slow from a quarter of that limit on."""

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
