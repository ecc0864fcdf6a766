"""The frozen prompts of the three actions that ask the model."""

import json
from collections.abc import Sequence
from typing import Any

from harness_gym.envs.core.episode import copied
from harness_gym.envs.criteria import Draft
from harness_space import Briefing, ToolCall, ToolSpec
from harness_space.dialogue import Observation
from harness_space.tools.shown import ShownTool

FACTS_SHOWN = 20

_CALL_FORM = '<tool_call>{"name": "...", "arguments": {...}}</tool_call>'
_CALL_TOOL = "Make the tool call that would help most now. Reply with the call alone."
_DRAFT = "Write your final message."
_REVISE = "Write your draft again in full, with any mistakes put right."
_WITH_CALLS = (
    " If the task needs changes that are not made yet, put the calls that make them before the "
    "message. They run in order when you submit, and you will not see their results."
)


class Prompts:
    """Without `native_tools`, the system prompt describes them, and calls are written as text."""

    def __init__(self, briefing: Briefing, drafts_have_calls: bool, native_tools: bool) -> None:
        self._briefing, self._native_tools = briefing, native_tools
        self.tools = [_schema(tool) for tool in briefing.tools if native_tools]
        self._drafts_have_calls = drafts_have_calls and bool(briefing.tools)

    def call_tool(self, facts: Sequence[str], failed_calls: Sequence[str]) -> Observation:
        return self._prompt(True, facts, _listed("Calls that failed", failed_calls), _CALL_TOOL)

    def draft(self, facts: Sequence[str]) -> Observation:
        return self._prompt(self._drafts_have_calls, facts, self._asking(_DRAFT))

    def revise(self, facts: Sequence[str], draft: Draft, problems: str) -> Observation:
        shown = f"Your draft:\n{draft_text(draft)}"
        found = problems and f"Problems found in it:\n{problems}"
        return self._prompt(self._drafts_have_calls, facts, shown, found, self._asking(_REVISE))

    def _asking(self, request: str) -> str:
        return request + _WITH_CALLS * self._drafts_have_calls

    def _prompt(self, with_tools: bool, facts: Sequence[str], *parts: str) -> Observation:
        system = list(filter(None, [self._briefing.prompt, *self._briefing.rules]))
        if with_tools and not self._native_tools:
            system += [f"Write a tool call as {_CALL_FORM}. The tools are:"]
            system += map(_tool_text, self._briefing.tools)
        user = (self._briefing.task, _listed("What is known so far", facts[:FACTS_SHOWN]), *parts)
        messages = (("system", "\n".join(system)), ("user", "\n\n".join(filter(None, user))))
        return {
            "messages": [{"role": role, "content": text} for role, text in messages if text],
            "tools": copied(self.tools) if with_tools else [],
        }


def call_text(call: ToolCall) -> str:
    body = json.dumps({"name": call.tool, "arguments": call.arguments}, ensure_ascii=False)
    return f"<tool_call>{body}</tool_call>"


def draft_text(draft: Draft) -> str:
    return "\n".join([*map(call_text, draft.calls), draft.answer]).rstrip()


def _schema(tool: ToolSpec) -> dict[str, Any]:
    return ShownTool(tool.name, tool, {name: name for name in tool.arguments}).schema()


def _tool_text(tool: ToolSpec) -> str:
    described = {
        "name": tool.name,
        "description": tool.description,
        "arguments": tool.arguments,
        **({"optional": tool.optional} if tool.optional else {}),
    }
    return json.dumps(described, ensure_ascii=False, default=dict)


def _listed(heading: str, items: Sequence[str]) -> str:
    return "\n- ".join([f"{heading}:", *items]) if items else ""
