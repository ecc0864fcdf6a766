"""Reads whatever a policy sent as an assistant message. Nothing in here raises on bad input."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness_space.calls import Message
from harness_space.parsing.call_blocks import MAX_CALLS, Request, read_blocks, read_request
from harness_space.parsing.protocols import NativeProtocol
from harness_space.parsing.sampled import FILTERED, SampledText, SamplerNotes, notes_in
from harness_space.text import clip, encodable

MAX_DEPTH = 64
_SHOWN_OF_REFUSED = 2_000
_SHOWN_OF_CALL_ERROR = 500
_ENVELOPE = len("{roleassistantcontent")
# `dict` comes first because the test for a `Mapping` is slow.
_MAPPINGS = (dict, Mapping)
_SEQUENCES = (list, tuple)


@dataclass(slots=True)
class Reply:
    """`message` goes into the history. `text` is what it says outside calls and reasoning."""

    message: Message
    text: str
    requests: list[Request]
    cut_off: bool = False
    call_error: str = ""


class _Refused(Exception):
    pass


def read_reply(action: object, max_bytes: int, protocol: NativeProtocol | None = None) -> Reply:
    """A valid message is kept exactly as given; any other is repaired just enough to be valid."""
    action, cut_off, call_error = _unwrapped(action)
    try:
        message = _plain_message(action, max_bytes)
        if isinstance(message.get("function_call"), dict) and not message.get("tool_calls"):
            message["tool_calls"] = [{"function": message.pop("function_call")}]
        content = text_of(message)
        native = message.get("tool_calls")
        if native is not None and not isinstance(native, list):
            raise _Refused("the calls are not a list")
        if native and len(native) > MAX_CALLS:
            raise _Refused(f"a message may hold at most {MAX_CALLS} calls")
    except _Refused as refusal:
        shown = action.get("content") if isinstance(action, dict) else action
        shown = clip(encodable(shown), _SHOWN_OF_REFUSED) if isinstance(shown, str) else ""
        refused = [Request(problem=str(refusal))]
        return Reply({"role": "assistant", "content": shown}, "", refused, cut_off)

    message["role"] = "assistant"
    text, requests = read_blocks(content) if protocol is None else protocol.read(content)
    if call_error:
        requests = []
    if native:
        in_text, requests = requests, _read_native_calls(native)
        is_one_left = in_text and _is_one_left(in_text, requests)
        if protocol is not None:
            for request in requests:
                protocol.take_native(request)
        if is_one_left and (protocol is None or protocol.is_native):
            requests.append(Request(problem="a call in the text did not run; make it again"))
    elif message.get("content") is None:
        message["content"] = ""
    if call_error == FILTERED and requests:
        for request in requests:
            request.problem = FILTERED
    elif call_error:
        requests.append(Request(problem=call_error))
    return Reply(message, text, requests, cut_off, call_error)


def text_of(message: Message) -> str:
    """A message's content as one string, whether it came as a string or in parts."""
    content = message.get("content")
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        return "".join(part["text"] for part in content if isinstance(part.get("text"), str))
    raise _Refused("the content is not text")


def _unwrapped(action: object) -> tuple[object, bool, str]:
    """The message or text itself, whether it was cut off, and any error in reading its calls."""
    cut_off, call_error = False, ""
    if isinstance(action, SamplerNotes):
        cut_off = action.cut_off
        call_error = clip(encodable(action.call_error), _SHOWN_OF_CALL_ERROR)
    if isinstance(action, SampledText):
        action = action.message or action
    # A completion's choice, as the OpenAI SDK's object or as JSON.
    fields = action if isinstance(action, dict) else getattr(action, "__dict__", {})
    if "message" in fields and "finish_reason" in fields:
        action = fields["message"]
        cut_off, call_error = notes_in({"finish_reason": fields["finish_reason"]})
    return action, cut_off, call_error


def _plain_message(action: object, max_bytes: int) -> Message:
    if type(action) is str and action.isascii() and len(action) + _ENVELOPE <= max_bytes:
        return {"role": "assistant", "content": action}
    if type(action) is dict and (message := _ordinary_copy(action, max_bytes)):
        return message
    if isinstance(action, str):
        action = {"role": "assistant", "content": action}
    elif not isinstance(action, _MAPPINGS) and not hasattr(action, "model_dump"):
        raise _Refused("it is neither text nor a message")
    message = _PlainCopy(max_bytes).of(action, MAX_DEPTH)
    if not isinstance(message, dict):
        raise _Refused("it is neither text nor a message")
    return message


def _ordinary_copy(message: Message, max_bytes: int) -> Message | None:
    """What `_PlainCopy` would give for the usual message: one call, and otherwise only text."""
    calls = message.get("tool_calls")
    if type(calls) is not list or len(calls) != 1 or type(call := calls[0]) is not dict:
        return None
    if type(function := call.get("function")) is not dict:
        return None
    message, call, function = message.copy(), call.copy(), function.copy()
    message["tool_calls"] = call["function"] = ""
    texts = [*message, *message.values(), *call, *call.values(), *function, *function.values()]
    for text in texts:
        if type(text) is not str:
            return None
    whole = "".join(texts)
    if not whole.isascii() or len(whole) + len("{[{{") > max_bytes:
        return None
    message["tool_calls"], call["function"] = [call], function
    return message


class _PlainCopy:
    """Copies data into plain JSON values, within a budget of bytes and of depth."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = self._left = max_bytes

    def of(self, value: Any, depth: int) -> Any:
        if isinstance(value, str):
            text = encodable(str.__str__(value))
            self._spend(len(text) if text.isascii() else len(text.encode()))
            return text
        self._spend(1)
        if depth == 0:
            raise _Refused("it is nested too deeply")
        if isinstance(value, _SEQUENCES):
            return [self.of(item, depth - 1) for item in value]
        if isinstance(value, _MAPPINGS):
            return self._mapping(value, depth)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float) and abs(value) < 1e300:
            return int(value) if isinstance(value, int) else float(value)
        if hasattr(value, "model_dump") and not isinstance(value, type):
            return self.of(value.model_dump(exclude_unset=True, warnings=False), depth - 1)
        raise _Refused("it holds a value that is not JSON")

    def _mapping(self, mapping: Mapping[Any, Any], depth: int) -> dict[str, Any]:
        copy = {}
        for key, item in mapping.items():
            # Nearly every key and value is ASCII text, which needs no call to be copied.
            if type(key) is str and key.isascii():
                self._left -= len(key)
            elif isinstance(key, str):
                key = self.of(key, depth)
            else:
                raise _Refused("it has a key that is not text")
            if type(item) is str and item.isascii():
                self._left -= len(item)
                copy[key] = item
            else:
                copy[key] = self.of(item, depth - 1)
        self._spend(0)
        return copy

    def _spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise _Refused(f"it is larger than {self._max_bytes} bytes")


def _is_one_left(in_text: list[Request], native: list[Request]) -> bool:
    """Some servers leave the calls that they have parsed in the text as well."""
    taken = [(each.name, each.arguments) for each in native]
    return any(each.name and (each.name, each.arguments) not in taken for each in in_text)


def _read_native_calls(calls: list[Any]) -> list[Request]:
    requests = []
    used_ids: set[str] = set()
    for index, given in enumerate(calls):
        call = calls[index] = given if isinstance(given, dict) else {}
        function, call_id = call.get("function"), call.get("id")
        if not isinstance(function, dict):
            function = call["function"] = {}
        arguments = function.get("arguments")
        request = read_request(function.get("name"), arguments)

        if not isinstance(call_id, str) or not call_id or call_id in used_ids:
            call_id = f"call_{index}"
            while call_id in used_ids:
                call_id += "x"
            call["id"] = call_id
        call["type"] = "function"
        if not request.name:
            function["name"] = "unnamed"
        if not isinstance(arguments, str):
            function["arguments"] = json.dumps(arguments or {}, ensure_ascii=False)

        request.call_id = call_id
        used_ids.add(call_id)
        requests.append(request)
    return requests
