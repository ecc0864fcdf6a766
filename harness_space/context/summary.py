"""The summary that stands in when the policy or the summarizer writes none."""

from collections.abc import Sequence

from harness_space.steps import Step
from harness_space.text import clip

_CALLS_LISTED = 40


def mechanical_summary(steps: Sequence[Step]) -> str:
    """The latest calls that ran, a line each. It names no tool, so it suits every interface."""
    calls = [call for step in steps for call in step.calls if call.status in ("ok", "failed")]
    first = max(0, len(calls) - _CALLS_LISTED)
    lines = [
        f"{number}. {_short(' '.join(map(str, call.arguments.values())))}"
        f" -> {call.status}: {_short(call.output)}"
        for number, call in enumerate(calls[first:], first + 1)
    ]
    return "\n".join(["Calls so far:", *lines]) if lines else "No call has run yet."


def _short(text: str) -> str:
    return " ".join(clip(text, 160).split())
