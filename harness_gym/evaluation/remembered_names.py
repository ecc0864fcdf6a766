"""Finds the calls that show a policy going by names from its training."""

import json
import re
from collections.abc import Collection
from typing import Any

from harness_gym.report.transcripts import content_of, object_at
from harness_gym.rollouts import EpisodeRecord

_NAME = re.compile(r"[\w-]+")


def shown_names(record: EpisodeRecord) -> set[str]:
    return {object_at(tool, "function").get("name", "") for tool in _tools(record)}


def _tools(record: EpisodeRecord) -> list[dict[str, Any]]:
    """Late ones and sub-agents' too."""
    return [*record.tools, *(tool for step in record.steps for tool in step.tools or ())]


def calls_from_memory(record: EpisodeRecord, familiar: Collection[str]) -> bool:
    """Whether a failed call has a `familiar` name that the episode never showed, in any style."""
    names: set[str] = set()
    for step in record.steps:
        if any(call.status in ("unknown_tool", "format_error") for call in step.calls):
            calls = step.reply.get("tool_calls") or ()
            written = " ".join(str(object_at(call, "function").get("name")) for call in calls)
            names.update(_NAME.findall(written or content_of(step.reply)))
    if not (recalled := names.intersection(familiar)):
        return False
    shown = _letters(json.dumps([_tools(record), record.steps[0].added]))
    return any(_letters(name) not in shown for name in recalled)


def _letters(text: str) -> str:
    return re.sub(r"[_.-]", "", text.lower())
