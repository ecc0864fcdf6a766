"""The plain-text tool protocol, in which values are written raw and need no escaping.

<function=NAME>
<parameter=ARGUMENT>
VALUE
</parameter>
</function>
"""

import json
import re
from collections.abc import Container, Iterable, Mapping
from typing import Any

from harness_space.parsing.call_blocks import CALL_DECODER, Request, scan_blocks
from harness_space.parsing.values import TEXT, typed_value
from harness_space.tools.arguments import admits_null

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
_OPENING = re.compile(r"""(^[ \t]*)?<parameter=["']?([\w.-]{1,64})""", re.MULTILINE)
_WRAPPER = re.compile(r"</?tool_call>")

SchemasByTool = Mapping[str, Mapping[str, Mapping[str, Any]]]


def schemas_by_tool(tools: Iterable[Mapping[str, Any]]) -> SchemasByTool:
    """Each argument's schema, from a prompt's tools."""
    schemas = {}
    for function in (tool["function"] for tool in tools if "function" in tool):
        whole = function.get("parameters", {})
        shared = {key: whole[key] for key in ("$defs", "definitions") if key in whole}
        schemas[function["name"]] = {
            name: {**shared, **own} if isinstance(own, Mapping) else {}
            for name, own in (whole.get("properties") or {}).items()
        }
    return schemas


def read_text_calls(content: str, tools: SchemasByTool) -> tuple[str, list[Request]]:
    """The text outside all blocks, and the calls. `tools` says which values are not strings."""

    def read_block(tag: re.Match[str]) -> tuple[Request, int]:
        if tag[0] != "<function=":
            return Request(problem=f"a {tag[0]} tag stands outside a call"), tag.end()
        return _read_call(content, tag.end(), tools)

    text, requests = scan_blocks(content, _TAG, read_block)
    if text.count("<tool_call>") > len(requests) or (not requests and _WRAPPER.search(text)):
        requests.append(Request(problem="a call must be written as a <function=...> block"))
    return _WRAPPER.sub("", text).strip(), requests


def write_text_call(name: str, arguments: Mapping[str, Any], tools: SchemasByTool) -> str:
    lines = [f"<function={name}>"]
    for key, value in arguments.items():
        is_text, schema = isinstance(value, str), tools[name][key]
        has_tags = is_text and (_CLOSING.search(value) or _OPENING.search(value))
        if is_text and not has_tags and _reads_as(value, value, schema):
            lines.append(f"<parameter={key}>\n{value}\n</parameter>")
        elif value is not None or admits_null(schema):
            encoded = json.dumps(value, ensure_ascii=False).replace("</", "<\\/")
            mark = " json" if is_text or not _reads_as(encoded, value, schema) else ""
            lines.append(f"<parameter={key}{mark}>\n{encoded}\n</parameter>")
    return "\n".join([*lines, "</function>"])


def _reads_as(text: str, value: Any, schema: Mapping[str, Any]) -> bool:
    try:
        return bool(typed_value(text, schema) == value)
    except (ValueError, RecursionError):
        return False


def _read_call(content: str, start: int, tools: SchemasByTool) -> tuple[Request, int]:
    name = _NAME.match(content, start)
    if name is None:
        return _broken("the call names no tool", content, start)
    request, position = Request(name[1]), name.end()
    schemas = tools.get(request.name, {})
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
        if not tag[2] and (problem := _unpaired_tag(value, schemas)):
            return _broken(problem, content, end.end())
        try:
            request.arguments[key] = (
                CALL_DECODER.decode(value)
                if tag[2]
                else typed_value(_unframed(value), schemas.get(key, TEXT))
            )
        except (ValueError, RecursionError):
            return _broken("a value that is not plain text must be JSON", content, end.end())
        position = end.end()
    return _broken("only <parameter=...> blocks and </function> may follow", content, position)


def _unpaired_tag(value: str, arguments: Container[str]) -> str:
    """A slip in the tags must not end up in a path or a file. A value may still mention them."""
    unclosed = value.count("<parameter") - value.count("</parameter>")
    if unclosed < 0 and value.rstrip().endswith("</parameter>"):
        return "a </parameter> is given twice"
    if unclosed > 0 and any(
        tag[1] is not None or tag[2] in arguments for tag in _OPENING.finditer(value)
    ):
        return "a <parameter=...> block begins before the last one is closed"
    return ""


def _broken(problem: str, content: str, start: int) -> tuple[Request, int]:
    end = content.find("</function>", start)
    return Request(problem=problem), len(content) if end < 0 else end + len("</function>")


def _unframed(value: str) -> str:
    """Without the line break after the opening tag and the one before the closing tag."""
    line_end = "\r\n" if value.startswith("\r\n") else "\n"
    return value.removeprefix(line_end).removesuffix(line_end)
