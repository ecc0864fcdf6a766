"""Finds the calls that show a policy going by names from its training."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from harness_gym.report.transcripts import content_of, object_at
from harness_gym.rollouts import EpisodeRecord, StepRecord

Name = tuple[str, str]
"""A name, and whether it is that of a `tool` or an `argument`."""

_NAME = re.compile(r"[\w-]+")
_KEY = re.compile(r'"([\w-]+)"\s*:')


def shown_names(record: EpisodeRecord) -> Iterator[Name]:
    for function in (object_at(tool, "function") for tool in _tools(record)):
        yield function.get("name", ""), "tool"
        for argument in object_at(function.get("parameters"), "properties"):
            yield argument, "argument"


def remembered_names(record: EpisodeRecord, familiar: Collection[Name]) -> dict[str, str]:
    """The `familiar` names in its failed calls that the episode never showed, in any style."""
    recalled = {name for step in record.steps for name in _failed_names(step) if name in familiar}
    if not recalled:
        return {}
    shown = _letters(json.dumps([_tools(record), record.steps[0].added]))
    return {name: kind for name, kind in sorted(recalled) if _letters(name) not in shown}


def _tools(record: EpisodeRecord) -> list[dict[str, Any]]:
    """Late ones and sub-agents' too."""
    return [*record.tools, *(tool for step in record.steps for tool in step.tools or ())]


def _failed_names(step: StepRecord) -> Iterator[Name]:
    statuses = {call.status for call in step.calls}
    calls = [object_at(call, "function") for call in step.reply.get("tool_calls") or ()]

    def written(field: str) -> str:
        return " ".join(str(call.get(field)) for call in calls) or content_of(step.reply)

    if statuses & {"unknown_tool", "format_error"}:
        yield from ((name, "tool") for name in _NAME.findall(written("name")))
    if "bad_arguments" in statuses:
        yield from ((name, "argument") for name in _KEY.findall(written("arguments")))


def _letters(text: str) -> str:
    return re.sub(r"[_.-]", "", text.lower())
