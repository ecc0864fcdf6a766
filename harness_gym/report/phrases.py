"""Numbers and codes in words. A point is a hundredth of the score."""

import re
from collections.abc import Mapping, Sized
from typing import Any

from harness_gym.stats import Scale
from harness_space import Space, UsageError

CAPPED = "the cap on tokens stopped it"
ENDINGS = {
    "answer": "gave its final message",
    "done": "was ended by the task",
    "max_turns": "ran out of turns",
    "context_overflow": "outgrew the window",
    "time_limit": "reached a time limit",
    "error": "failed, with no score",
}


def realization_titles(space: Space) -> dict[str, str]:
    return {r.label: r.title for component in space.components for r in component.realizations}


def by_name(name: str) -> tuple[str, str]:
    """A key that sorts task-2 before task-10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name), name


def titled(code: str, title: str) -> str:
    return f"{code} ({title})" if title else code


def harness_title(space: Space, name: str) -> str:
    """How it differs from the base harness. Empty for one from outside the space."""
    try:
        harness = space.harness(name)
    except UsageError:
        return ""
    changed = [r for r, level in zip(harness.realizations, harness.levels, strict=True) if level]
    return "; ".join(r.title or r.label for r in changed) or "the base harness"


def ending_in_words(reason: str) -> str:
    return ENDINGS.get(reason, reason.replace("_", " "))


def left_out_in_words(tasks: int) -> list[str]:
    said = f"Tasks left out by default, as unsound: {tasks:,}. --only all keeps them."
    return [said] if tasks else []


def unplayed_in_words(played: int, asked: Sized | None) -> str:
    """Empty if every episode that was asked for has been played."""
    is_short = asked is not None and played < len(asked)
    return f"only {played:,} of {len(asked or ()):,} episodes have been played" * is_short


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{('es' if noun.endswith('s') else 's') * (number != 1)}"


def points(score: float, sign: str = "") -> str:
    return f"{100 * score:{sign}z.1f}"


def interval(term: Mapping[str, Any], scale: int = 1) -> str:
    # Earlier releases stored a point where all tasks agreed.
    if term["low"] == term["high"]:
        return ""
    low, high = sorted((scale * term["low"], scale * term["high"]))
    return f" (95% interval {points(low)} to {points(high)})"


def units(scale: Scale) -> str:
    return "out of 100" if scale.is_known else "in hundredths of the task's own scale"


def score_in_words(group: Mapping[str, Any], scale: Scale | None = None) -> str:
    """Without the `scale` of the episodes' scores, it goes by the mean and its interval."""
    if group["score"] is None:
        return "no score"
    ends = {"low": group["score_low"], "high": group["score_high"]}
    if (scale or Scale.of([group["score"], *ends.values()])).is_known:
        return f"{points(group['score'])} out of 100{interval(ends)}"
    within = "" if ends["low"] == ends["high"] else " (95% interval {low:z.2f} to {high:z.2f})"
    return f"{group['score']:z.2f} on the task's own scale{within.format(**ends)}"


def bounds(term: Mapping[str, Any], sign: str = "") -> str:
    """An interval, as a table shows it."""
    if term["low"] == term["high"]:
        return "no interval"
    return f"{points(term['low'], sign)} to {points(term['high'], sign)}"
