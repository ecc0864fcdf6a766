"""Spells out the codes of realizations, harnesses and endings."""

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
