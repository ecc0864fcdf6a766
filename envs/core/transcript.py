"""Shows a prompt as text for a terminal."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from harness_space.calls import Message
from harness_space.parsing.reply import text_of

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that it cannot drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def format_messages(messages: Iterable[Message]) -> str:
    blocks = []
    for message in messages:
        calls = [call["function"] for call in message.get("tool_calls") or []]
        lines = [text_of(message), *(f"-> {call['name']}({call['arguments']})" for call in calls)]
        blocks.append("\n".join([f"[{message['role']}]", *filter(None, lines)]))
    return printable("\n\n".join(blocks))


def format_tools(tools: Iterable[dict[str, Any]]) -> str:
    lines = ["[tools]"]
    for tool in (each["function"] for each in tools):
        arguments = (tool.get("parameters") or {}).get("properties") or {}
        lines.append(f"{tool['name']}({', '.join(arguments)}): {tool.get('description', '')}")
        for name, schema in arguments.items():
            schema = schema if isinstance(schema, dict) else {}
            choices = f" ({', '.join(map(str, schema['enum']))})" if "enum" in schema else ""
            lines.append(f"    {name}: {schema.get('description', '')}{choices}")
    return printable("\n".join(lines))


def format_prompts(prompts: Sequence[dict[str, Any]]) -> str:
    """An episode's prompts, each as what it adds to the last, or whole where it starts anew."""
    blocks = [format_tools(prompts[0]["tools"])] if prompts[0]["tools"] else []
    shown: list[Message] = []
    for messages in (prompt["messages"] for prompt in prompts):
        if messages[: len(shown)] != shown:
            blocks.append("----- the prompt starts again, after the same system prompt -----")
            shown = shown[:1]
        blocks.append(format_messages(messages[len(shown) :]))
        shown = messages
    return "\n\n".join(filter(None, blocks))
