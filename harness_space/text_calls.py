"""The plain-text tool protocol, in which values are written raw and need no escaping.

<function=NAME>
<parameter=ARGUMENT>
VALUE
</parameter>
</function>
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from harness_space.call_blocks import DECODER, Request, scan_blocks

INSTRUCTIONS = """\
# Calling tools

To call a tool, write a block like this in your reply, and then stop to wait for the result:

<function=TOOL_NAME>
<parameter=PARAMETER_NAME>
the value, on as many lines as it needs
</parameter>
</function>

Give one parameter block for each value. Write text as it is, with no quotes or escapes, and
any other value as JSON. Several calls in one reply run in order.
{% for tool in tools %}

## {{ tool.name }}
{{ tool.description }}
{% for name, schema in tool.parameters.properties.items() %}
- {{ name }}{{ '' if name in tool.parameters.required else ' (optional)' }}: {{ schema | tojson }}
{% endfor %}
{% endfor %}
"""

_TAG = re.compile(r"</?think>|<function=|</function>|<parameter=")
_NAME = re.compile(r"""["']?([\w.-]{1,64})["']?>""")
_NEXT = re.compile(r"""\s*+(?:</function>|<parameter=["']?([\w.-]{1,64})["']?( json)?>)""")
# A closing tag ends a value only before another tag of the call, so values may mention it.
_VALUE_END = re.compile(r"</parameter>(?=\s*+(?:<parameter=|</function>))")
_CLOSING = re.compile(r"</parameter>|</function>")
_WRAPPER = re.compile(r"</?tool_call>")

SchemasByTool = Mapping[str, Mapping[str, Mapping[str, Any]]]


def read_text_calls(content: str, tools: SchemasByTool) -> tuple[str, list[Request]]:
    """The text outside all blocks, and the calls. `tools` says which values are not strings."""

    def read_block(tag: re.Match[str]) -> tuple[Request, int]:
        if tag[0] != "<function=":
            return Request(problem=f"a {tag[0]} tag stands outside a call"), tag.end()
        return _read_call(content, tag.end(), tools)

    text, requests = scan_blocks(content, _TAG, read_block)
    text, wrappers = _WRAPPER.subn("", text)
    if wrappers and not requests:
        requests = [Request(problem="a call must be written as a <function=...> block")]
    return text.strip(), requests


def write_text_call(name: str, arguments: Mapping[str, Any], tools: SchemasByTool) -> str:
    lines = [f"<function={name}>"]
    for key, value in arguments.items():
        is_text, is_raw = isinstance(value, str), _is_raw(tools[name][key])
        if is_text and is_raw and not _CLOSING.search(value):
            lines.append(f"<parameter={key}>\n{value}\n</parameter>")
        elif value is not None:
            mark = " json" if is_text or is_raw else ""
            encoded = json.dumps(value, ensure_ascii=False).replace("</", "<\\/")
            lines.append(f"<parameter={key}{mark}>\n{encoded}\n</parameter>")
    return "\n".join([*lines, "</function>"])


def _read_call(content: str, start: int, tools: SchemasByTool) -> tuple[Request, int]:
    name = _NAME.match(content, start)
    if name is None:
        return _broken("the call names no tool", content, start)
    request, position = Request(name[1]), name.end()
    while tag := _NEXT.match(content, position):
        key = tag[1]
        if key is None:
            return request, tag.end()
        end = _VALUE_END.search(content, tag.end())
        if end is None:
            return Request(problem="the call is never closed"), len(content)
        value = content[tag.end() : end.start()]
        if (closing := _CLOSING.search(value)) and "<function=" in value[closing.end() :]:
            return _broken("a call begins before the last one is closed", content, end.end())
        if key in request.arguments:
            return _broken("an argument is given twice", content, end.end())
        is_json = tag[2] or not _is_raw(tools.get(request.name, {}).get(key, {}))
        try:
            request.arguments[key] = DECODER.decode(value) if is_json else _unframed(value)
        except (ValueError, RecursionError):
            return _broken("a value that is not plain text must be JSON", content, end.end())
        position = end.end()
    return _broken("only <parameter=...> blocks and </function> may follow", content, position)


def _broken(problem: str, content: str, start: int) -> tuple[Request, int]:
    end = content.find("</function>", start)
    return Request(problem=problem), len(content) if end < 0 else end + len("</function>")


def _is_raw(schema: Mapping[str, Any]) -> bool:
    return bool(schema.get("type", "string") == "string")


def _unframed(value: str) -> str:
    """Without the line break after the opening tag and the one before the closing tag."""
    line_end = "\r\n" if value.startswith("\r\n") else "\n"
    return value.removeprefix(line_end).removesuffix(line_end)
