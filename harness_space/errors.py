"""The error for mistakes that the user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(ValueError):
    """A wrong argument, path or file. The message names the cause and the fix."""


def suggestion(given: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known names, or else the first few."""
    names = list(known)
    if close := get_close_matches(str(given), names[:20_000], n=3):
        return f"Did you mean {' or '.join(map(repr, close))}?"
    return f"Choose from {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}."


def whole_number(name: str, value: object, minimum: int) -> int:
    """`value` as an int. NumPy's integers pass; booleans and floats do not."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < minimum:
        raise UsageError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value.__index__())
