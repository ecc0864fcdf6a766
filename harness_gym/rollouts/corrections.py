"""Says when stored episodes were scored by rules that have since been corrected."""

import re

# Raise this with each release in which the same replies can earn another score.
_LAST_CORRECTION = "0.3.0"


def correction_since(scored_by: str) -> str:
    """Empty if that version scores as this one does."""
    if _numbers(scored_by) >= _numbers(_LAST_CORRECTION):
        return ""
    return (
        f"episodes that harness-gym {scored_by} scored, and {_LAST_CORRECTION} corrected how "
        "episodes are scored (see CHANGELOG.md). They are kept as they are; for scores that can "
        "be compared, write a new run somewhere else."
    )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,9}", version)]
