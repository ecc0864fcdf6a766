"""The forms in which models write their tool calls.

These readers keep every byte of a value and never guess at a broken call. Any other form is read
by transformers, in `response_templates.py`.
"""

import ast
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from harness_space.parsing.call_blocks import (
    CALL_DECODER,
    MAX_CALLS,
    Request,
    read_blocks,
    read_call_object,
    read_request,
)
from harness_space.parsing.text_calls import SchemasByTool, read_text_calls
from harness_space.parsing.values import TEXT, typed_value

ReadCalls = Callable[[re.Match[str], SchemasByTool], tuple[list[Request], int]]


@dataclass(frozen=True)
class CallFormat:
    """`read` gives the text outside all calls, and the calls. `example` goes into errors."""

    name: str
    example: str
    read: Callable[[str, SchemasByTool], tuple[str, list[Request]]]


def _scan(
    opening: str, read_calls: ReadCalls, text: str, tools: SchemasByTool
) -> tuple[str, list[Request]]:
    prose: list[str] = []
    requests: list[Request] = []
    position = 0
    while len(requests) <= MAX_CALLS and (tag := re.compile(opening).search(text, position)):
        prose.append(text[position : tag.start()])
        try:
            found, position = read_calls(tag, tools)
        except _Malformed as error:
            return text, [Request(problem=str(error))]
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return text, [Request(problem="the arguments cannot be parsed")]
        requests += found
    return "".join([*prose, text[position:]]).strip(), requests


class _Malformed(ValueError):
    pass


def _expect(pattern: str, text: str, start: int, problem: str) -> re.Match[str]:
    found = re.compile(pattern, re.DOTALL).match(text, start)
    if found is None:
        raise _Malformed(problem)
    return found


def _read_hermes(text: str, tools: SchemasByTool) -> tuple[str, list[Request]]:
    return read_blocks(text)


def _read_json_arguments(
    header: str, closing: str, tag: re.Match[str], tools: SchemasByTool
) -> tuple[list[Request], int]:
    name = _expect(header + r"\s*", tag.string, tag.end(), "the call names no tool")
    arguments, end = CALL_DECODER.raw_decode(tag.string, name.end())
    closed = _expect(closing, tag.string, end, "the call does not end after its arguments")
    return [read_request(name[1], arguments)], closed.end()


def _read_llama(tag: re.Match[str], tools: SchemasByTool) -> tuple[list[Request], int]:
    call, end = CALL_DECODER.raw_decode(tag.string, tag.end())
    closed = _expect(r"\s*\Z", tag.string, end, "a reply may hold one call and nothing else")
    return [read_call_object(call)], closed.end()


def _read_mistral(tag: re.Match[str], tools: SchemasByTool) -> tuple[list[Request], int]:
    if not tag.string.startswith("[", tag.end()):
        return _read_json_arguments(r"([\w.-]+)(?:\[CALL_ID\]\w*)?\[ARGS\]", "", tag, tools)
    calls, end = CALL_DECODER.raw_decode(tag.string, tag.end())
    if not calls or not all(isinstance(call, dict) for call in calls):
        raise _Malformed("the calls are not a list of objects")
    return [read_call_object(call, ("id",)) for call in calls], end


def _read_glm(tag: re.Match[str], tools: SchemasByTool) -> tuple[list[Request], int]:
    text = tag.string
    last = _expect(r"\s*([\w.-]+)\s*", text, tag.end(), "the call names no tool")
    request = Request(last[1])
    # A closing tag ends a value only before another tag of the call, so values may mention it.
    pair = (
        r"<arg_key>([^<]++)</arg_key>\s*+<arg_value>(.*?)</arg_value>\s*+(?=<arg_key>|</tool_call>)"
    )
    while not text.startswith("</tool_call>", last.end()):
        last = _expect(pair, text, last.end(), "the call is never closed")
        key, value = last[1].strip(), last[2]
        _check_pair(request, key, value, "arg_value")
        request.arguments[key] = typed_value(value, tools.get(request.name, {}).get(key, TEXT))
    return [request], last.end() + len("</tool_call>")


def _read_invoke(tag: re.Match[str], tools: SchemasByTool) -> tuple[list[Request], int]:
    """DeepSeek and MiniMax differ in a prefix to each tag, which the opening tag gives."""
    text, prefix = tag.string, re.escape(tag[1])
    last = _expect(r'([\w.-]+)">\s*+', text, tag.end(), "the call names no tool")
    request, ending = Request(last[1]), f"</{tag[1]}invoke>"
    pair = (
        rf'<{prefix}parameter name="([^"]++)"(?: string="(true|false)")?>(.*?)'
        rf"</{prefix}parameter>\s*+(?=<{prefix}parameter |</{prefix}invoke>)"
    )
    while not text.startswith(ending, last.end()):
        last = _expect(pair, text, last.end(), "the call is never closed")
        key, is_text, value = last.groups()
        _check_pair(request, key, value, f"{tag[1]}parameter")
        schema = {"type": "string" if is_text == "true" else "object"}
        schema = schema if is_text else dict(tools.get(request.name, {}).get(key, TEXT))
        request.arguments[key] = typed_value(value, schema)
    closed = _expect(r"\s*+(?:</[^<>]*calls?>)?", text, last.end() + len(ending), "")
    return [request], closed.end()


def _check_pair(request: Request, key: str, value: str, tag: str) -> None:
    if key in request.arguments:
        raise _Malformed("an argument is given twice")
    if value.count(f"<{tag}") != value.count(f"</{tag}>"):
        raise _Malformed("a value is not closed just once")


def _read_gemma(tag: re.Match[str], tools: SchemasByTool) -> tuple[list[Request], int]:
    """The arguments are JSON, but for bare keys, `None`, and raw strings between two marks."""
    string = r'<\|"\|>(.*?)<\|"\|>'
    whole = rf"call:([\w.-]+)((?>{string}|[^<]++)*+)<tool_call\|>"
    call = _expect(whole, tag.string, tag.end(), "the call is never closed")

    def quoted(found: re.Match[str]) -> str:
        text = found[2] if found[1] is None else found[1]
        if text is None:
            return "null" if found[0] == "None" else found[0]
        return json.dumps(text if found[2] is None else text.strip())

    key = r'(?<=[{,])\s*+([^{}\[\],:"<]++)(?=:)'
    pieces = rf'{string}|"(?:\\.|[^"\\])*+"?|{key}|[\w$.-]++'
    return [read_request(call[1], re.sub(pieces, quoted, call[2], flags=re.DOTALL))], call.end()


def _read_python(tag: re.Match[str], tools: SchemasByTool) -> tuple[list[Request], int]:
    ending = r"(.*?[)\]])\s*+(?:</function_calls>|<\|tool_call_end\|>)"
    block = _expect(ending, tag.string, tag.end(), "the call is never closed")
    requests = []
    for line in _JsonConstants().visit(ast.parse(block[1].strip())).body:
        value = getattr(line, "value", None)
        for call in value.elts if isinstance(value, ast.List) else [value]:
            if not isinstance(call, ast.Call) or call.args or not all(k.arg for k in call.keywords):
                raise _Malformed("each call must give its arguments by name")
            arguments = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
            if len(arguments) < len(call.keywords):
                raise _Malformed("an argument is given twice")
            requests.append(read_request(ast.unparse(call.func), json.dumps(arguments)))
    return requests, block.end()


class _JsonConstants(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> Any:
        is_constant = node.id in ("true", "false", "null")
        return ast.Constant(json.loads(node.id)) if is_constant else node


_LLAMA_OPENING = (
    r'\A\s*+(?:<\|python_tag\|>\s*+)?(?=\{\s*+(?:"type":\s*+"function",\s*+)?'
    r'"name":\s*+"[^"]*+",\s*+"(?:parameters|arguments)")'
)
HERMES = CallFormat(
    "hermes", '<tool_call>{"name": TOOL, "arguments": {...}}</tool_call>', _read_hermes
)
CALL_FORMATS = {
    each.name: each
    for each in (
        HERMES,
        CallFormat(
            "qwen_xml",
            "<tool_call><function=TOOL><parameter=NAME>value</parameter></function></tool_call>",
            read_text_calls,
        ),
        CallFormat(
            "glm",
            "<tool_call>TOOL<arg_key>NAME</arg_key><arg_value>value</arg_value></tool_call>",
            partial(_scan, "<tool_call>", _read_glm),
        ),
        CallFormat(
            "llama3",
            '{"name": TOOL, "parameters": {...}}',
            partial(_scan, _LLAMA_OPENING, _read_llama),
        ),
        # The rest are described in words, since their marks are tokens that end or open turns.
        CallFormat(
            "harmony",
            "one JSON object, sent to functions.TOOL on the commentary channel",
            partial(
                _scan,
                r"to=(?:functions\.)?(?=[\w.-]++<\|message\|>)",
                partial(_read_json_arguments, r"([\w.-]+)<\|message\|>", r"\s*\Z"),
            ),
        ),
        CallFormat(
            "gemma4",
            "call:TOOL{NAME:value}, between the marks of a tool call",
            partial(_scan, r"<\|tool_call>", _read_gemma),
        ),
        CallFormat(
            "mistral",
            "the tool's name and then one JSON object, each after its mark",
            partial(_scan, r"\[TOOL_CALLS\]\s*", _read_mistral),
        ),
        CallFormat(
            "invoke",
            "an invoke block, with a parameter block for each value",
            partial(
                _scan, r'(?:<[^<>]{0,20}calls?>\s*+)?<([^<>/]{0,12})invoke name="', _read_invoke
            ),
        ),
        CallFormat(
            "pythonic",
            'TOOL(NAME="value"), between the marks of a tool call',
            partial(_scan, r"<function_calls>|<\|tool_call_start\|>", _read_python),
        ),
    )
}
