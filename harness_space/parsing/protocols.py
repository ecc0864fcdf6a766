"""How calls are written in a reply: natively, as plain-text blocks, or as one action a turn."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from harness_space.calls import Message, sole_text_argument
from harness_space.errors import UsageError
from harness_space.parsing.action_calls import read_action, verb_and_argument
from harness_space.parsing.call_blocks import Request, read_blocks
from harness_space.parsing.text_calls import INSTRUCTIONS, read_text_calls, write_text_call
from harness_space.parsing.values import typed_value
from harness_space.tools.arguments import fits

if TYPE_CHECKING:
    from harness_space.config.settings import ProtocolSettings
    from harness_space.tools.shown import ShownTool


class NativeProtocol:
    """Schemas go in the prompt's `tools`; calls come in `tool_calls` or `<tool_call>` blocks."""

    is_native = True
    needs_a_call = False
    instructions = ""
    expected = (
        "use the tool-call format that you were given, or write "
        '<tool_call>{"name": TOOL_NAME, "arguments": {...}}</tool_call>'
    )

    def __init__(self, settings: "ProtocolSettings", tools: Mapping[str, "ShownTool"]) -> None:
        self.schemas = {name: tool.argument_schemas() for name, tool in tools.items()}
        self._text_only = {
            name
            for name, own in self.schemas.items()
            if all(schema.get("type") == "string" for schema in own.values())
        }

    def read(self, content: str) -> tuple[str, list[Request]]:
        return read_blocks(content)

    def take_native(self, request: Request) -> None:
        """A server that parsed a form with no types may have left every value as text, or each
        one whose schema has no single `type`. Text that fits its schema stays text."""
        if not self.is_native:
            request.problem = "calls must be written in the text of the reply"
            return
        if request.name in self._text_only:
            return
        arguments, schemas = request.arguments, self.schemas.get(request.name, {})
        is_all_text = all(type(value) is str for value in arguments.values())
        for name in arguments.keys() & schemas.keys():
            value, schema = arguments[name], schemas[name]
            has_one_type = isinstance(schema.get("type"), str)
            if type(value) is str and (is_all_text if has_one_type else not fits(value, schema)):
                with suppress(ValueError, RecursionError):
                    arguments[name] = typed_value(value, schema)

    def write(self, name: str, arguments: Mapping[str, Any], text: str, number: int) -> Message:
        function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        return {"role": "assistant", "content": text, "tool_calls": [call]}


class TextProtocol(NativeProtocol):
    is_native = False
    instructions = INSTRUCTIONS
    expected = "write <function=TOOL_NAME><parameter=NAME>the value</parameter></function>"

    def read(self, content: str) -> tuple[str, list[Request]]:
        return read_text_calls(content, self.schemas)

    def write(self, name: str, arguments: Mapping[str, Any], text: str, number: int) -> Message:
        call = write_text_call(name, arguments, self.schemas)
        return {"role": "assistant", "content": f"{text}\n{call}".lstrip()}


class ActionProtocol(NativeProtocol):
    """A verb whose tool the world lacks is no verb, so its action goes to the default tool."""

    is_native = False
    needs_a_call = True
    expected = "write <action>the action</action>"

    def __init__(self, settings: "ProtocolSettings", tools: Mapping[str, "ShownTool"]) -> None:
        super().__init__(settings, tools)
        self._lower_case = settings.lower_case
        self._answer_verb = (settings.answer_verb or "").lower()
        # By canonical name: the shown name and argument of each tool that an action can reach.
        reachable = {
            tool.spec.name: (name, tool.arguments[argument])
            for name, tool in tools.items()
            if tool.reply is None and (argument := sole_text_argument(tool.spec))
        }
        verbs = {verb.lower(): tool for verb, tool in settings.verbs.items() if tool in reachable}
        self._verbs = {verb: reachable[tool] for verb, tool in verbs.items()}
        in_order = sorted(tools.values(), key=lambda tool: tool.position)
        real = [tool.spec.name for tool in in_order if tool.reply is None and not tool.workflow]
        others = (tool for tool in real if tool in reachable and tool not in verbs.values())
        default = settings.default_tool or next(others, "")
        if real and default not in reachable:
            raise UsageError(
                f"protocol.default_tool must be a tool that takes one text, not {default!r}; "
                f"this family has {', '.join(reachable) or 'none'}"
            )
        self._default = reachable.get(default, ("", ""))

    def read(self, content: str) -> tuple[str, list[Request]]:
        text, request = read_action(content)
        if request is None:
            return text, []
        if self._lower_case:
            request.written = request.written.lower()
        if request.written:
            verb, argument = verb_and_argument(request.written)
            if self._answer_verb and verb.lower() == self._answer_verb:
                request.answer = None if request.problem else argument
            elif verb.lower() in self._verbs:
                request.name, key = self._verbs[verb.lower()]
                request.arguments = {key: argument}
            else:
                request.name, key = self._default
                request.arguments = {key: request.written}
                request.is_default = True
        return text, [request]

    def write(self, name: str, arguments: Mapping[str, Any], text: str, number: int) -> Message:
        verb = next((verb for verb, (tool, _) in self._verbs.items() if tool == name), None)
        if len(arguments) > 1 or (verb is None and name != self._default[0]):
            raise UsageError(f"no action makes this call of {name}; give it one of protocol.verbs")
        value = next(iter(arguments.values()), "")
        action = value if name == self._default[0] else f"{verb} [{value}]"
        content = f"<think>I will take the next step.</think>{text}<action>{action}</action>"
        return {"role": "assistant", "content": content}


PROTOCOLS = {"native": NativeProtocol, "text": TextProtocol, "action": ActionProtocol}
