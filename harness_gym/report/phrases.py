"""Numbers and codes in words. A point is a hundredth of the score."""

from collections.abc import Mapping
from typing import Any

from harness_space import Space, UsageError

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


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{('es' if noun.endswith('s') else 's') * (number != 1)}"


def points(score: float, sign: str = "") -> str:
    return f"{100 * score:{sign}z.1f}"


def interval(term: Mapping[str, Any], scale: int = 1) -> str:
    if term["low"] is None:
        return ""
    if term["low"] == term["high"]:
        return " (the same on every task)"
    low, high = sorted((scale * term["low"], scale * term["high"]))
    return f" (95% interval {points(low)} to {points(high)})"


def score_in_words(group: Mapping[str, Any]) -> str:
    if group["score"] is None:
        return "no score"
    ends = {"low": group["score_low"], "high": group["score_high"]}
    return f"{points(group['score'])} out of 100{interval(ends)}"


def bounds(term: Mapping[str, Any], sign: str = "") -> str:
    """An interval, as a table shows it."""
    if term["low"] is None:
        return "no interval"
    if term["low"] == term["high"]:
        return "no variation"
    return f"{points(term['low'], sign)} to {points(term['high'], sign)}"
