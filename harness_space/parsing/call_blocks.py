"""Finds the `<tool_call>` blocks in a policy's text, leaving out those inside `<think>`."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

MAX_CALLS = 128
UNCLOSED_THINK = "the <think> block is never closed"

_TAG = re.compile(r"</?(?:think|tool_call)>")
_SPACE = re.compile(r"\s*")
# Models often put real line breaks inside JSON strings, and what they mean is plain.
DECODER = json.JSONDecoder(strict=False)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs) and any(found[key] != value for key, value in pairs):
        raise json.JSONDecodeError("a key is given twice", "", 0)
    return found


CALL_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)


@dataclass(slots=True)
class Request:
    """A call as the policy wrote it. Only native calls have an id; only bad ones a problem.

    An action has its `written` text, and may be an `answer` or go to the default tool.
    """

    name: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    call_id: str = ""
    problem: str = ""
    written: str = ""
    answer: str | None = None
    is_default: bool = False


def read_request(name: object, arguments: object) -> Request:
    if not isinstance(name, str) or not name:
        return Request(problem="the call names no tool")
    if isinstance(arguments, str):
        try:
            arguments = _decoded(arguments)
        except (ValueError, RecursionError) as error:
            return Request(name, problem=f"the arguments are not valid JSON ({_cause(error)})")
    if arguments is not None and not isinstance(arguments, dict):
        return Request(name, problem="the arguments are not a JSON object")
    return Request(name, arguments or {})


def _decoded(text: str) -> Any:
    """`decode` spends half its time on white space round the object, and there is seldom any."""
    if text[:1] == "{" and (found := CALL_DECODER.raw_decode(text))[1] == len(text):
        return found[0]
    return CALL_DECODER.decode(text) if text.strip() else {}


def read_call_object(call: dict[str, Any], labels: tuple[str, ...] = ()) -> Request:
    """A key beside the arguments may be one of them, so the call must not run without it.

    `labels` are further keys that the form itself has.
    """
    key = "arguments" if "arguments" in call else "parameters"
    request = read_request(call.get("name"), call.get(key))
    strays = call.keys() - {"name", "type", key, *labels}
    if (strays or call.get("type", "function") != "function") and not request.problem:
        request.problem = f'every argument must stand inside "{key}", and nothing beside it'
    return request


def read_blocks(content: str) -> tuple[str, list[Request]]:
    """The text outside all blocks, and the calls in order."""
    if "<" not in content:
        return content.strip(), []
    return scan_blocks(content, _TAG, _read_block)


def scan_blocks(
    content: str, tags: re.Pattern[str], read_block: Callable[[re.Match[str]], tuple[Request, int]]
) -> tuple[str, list[Request]]:
    """Skips reasoning, and hands every other tag to `read_block`, which says where it ends."""
    prose: list[str] = []
    requests: list[Request] = []
    position = blocks = 0
    has_reasoned = False
    while tag := tags.search(content, position):
        prose.append(content[position : tag.start()])
        position = tag.end()
        if tag[0] == "<think>":
            end = content.find("</think>", position)
            if end < 0:
                requests.append(Request(problem=UNCLOSED_THINK))
                return "".join(prose).strip(), requests
            position, has_reasoned = end + len("</think>"), True
        elif tag[0] == "</think>":
            # Some chat templates open the block themselves, so all that came before was reasoning.
            if not has_reasoned:
                prose, requests, has_reasoned = [], [], True
        else:
            request, position = read_block(tag)
            requests.append(request)
            blocks += 1
        if blocks > MAX_CALLS:
            return "", [Request(problem=f"a message may hold at most {MAX_CALLS} calls")]
    prose.append(content[position:])
    return "".join(prose).strip(), requests


def _read_block(tag: re.Match[str]) -> tuple[Request, int]:
    """Decoding the JSON first lets its strings contain any of the tags."""
    content, start = tag.string, tag.end()
    if tag[0] == "</tool_call>":
        return Request(problem="a </tool_call> has no opening tag"), start
    try:
        body, end = CALL_DECODER.raw_decode(content, _after_space(content, start))
    except (ValueError, RecursionError) as error:
        problem = f"the <tool_call> block is not valid JSON ({_cause(error)})"
        return Request(problem=problem), _block_end(content, start)
    end = _after_space(content, end)
    if not content.startswith("</tool_call>", end):
        problem = "the <tool_call> block does not close after its JSON object"
        return Request(problem=problem), _block_end(content, end)
    end += len("</tool_call>")
    if not isinstance(body, dict):
        return Request(problem="the <tool_call> block is not a JSON object"), end
    return read_call_object(body), end


def _block_end(content: str, start: int) -> int:
    tag = _TAG.search(content, start)
    if tag is None:
        return len(content)
    return tag.end() if tag[0] == "</tool_call>" else tag.start()


def _after_space(content: str, start: int) -> int:
    space = _SPACE.match(content, start)
    return space.end() if space else start


def _cause(error: Exception) -> str:
    return error.msg if isinstance(error, json.JSONDecodeError) else "too large or too deep"
