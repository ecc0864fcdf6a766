"""Reads a server's error, and says whose fault it is. Codes are read before words."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

Meaning = Literal[
    "overflow",
    "bad_call",
    "cut_off",
    "reply_filtered",
    "prompt_filtered",
    "timeout",
    "crowded",
    "passing",
    "refused",
]

_MEANING_OF_CODE: dict[str, Meaning] = {
    "context_length_exceeded": "overflow",
    "exceed_context_size_error": "overflow",
    "tool_use_failed": "bad_call",
    "output_parse_failed": "bad_call",
    "rate_limit_exceeded": "passing",
    "rate_limit_error": "passing",
    "overloaded_error": "passing",
    "insufficient_quota": "refused",
    "content_filter": "prompt_filtered",
    "content_policy_violation": "prompt_filtered",
    "invalid_prompt": "prompt_filtered",
    "model_not_found": "refused",
    "unsupported_parameter": "refused",
}
_MEANING_OF_WORDS: dict[Meaning, str] = {
    # Ollama's and llama.cpp's words. They come first, since they quote what the model wrote.
    "bad_call": r"error parsing tool call|failed to parse (tool call|input at pos)"
    r"|output that does not match the expected",
    # llama.cpp says this when the cache that its requests share is full, whatever their size.
    "crowded": r"context size has been exceeded",
    "cut_off": r"output limit was reached",
    "reply_filtered": r"output data may contain inappropriate|output blocked by content filter",
    "overflow": r"context[ _](length|size|window|limit)|maximum (model|allowed) length"
    r"|max_model_len|(prompt|input) is too long|exceeds the maximum number of tokens"
    r"|`inputs` tokens \+ `max_new_tokens`|range of input length"
    r"|max_tokens must be at least 1, got (-|0\b)|exceeded model token limit"
    r"|maximum (prompt|input) length|prompt exceeds max length|reduce the length of the messages"
    # Bedrock words its rate limits in the same way.
    r"|too many tokens(?!,? please wait| per )",
}
_PASSING_STATUSES = (408, 409, 429)
# A gateway that tires of waiting for a reply sends one of these.
_TIMEOUT_STATUSES = (408, 504, 524)
_QUOTED_BY_OLLAMA = re.compile(r"raw='(.*)', err=", re.DOTALL)
_MOST_WRAPPINGS = 6


class ModelError(RuntimeError):
    """The server gave no usable reply. `status` is its HTTP status, or 0 if it sent none."""

    def __init__(
        self, message: str, status: int = 0, wait: float = 0.0, meaning: Meaning | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.wait = status, wait
        self.meaning = meaning or _meaning(status, [], "")
        self.is_passing = self.meaning in ("timeout", "crowded", "passing")


@dataclass(frozen=True)
class Complaint:
    """`written` is the reply that the server could not parse, if it sent that back."""

    status: int
    words: str
    meaning: Meaning
    written: str = ""


def read_complaint(status: int, body: object) -> Complaint:
    """With a `status` of 200, the error's own number stands for it, or 0 if it has none."""
    layers = _layers(body)
    if status == 200:
        codes = (layer.get("code") for layer in layers)
        status = next((code for code in codes if type(code) is int and 400 <= code < 600), 0)
    words = ": ".join(_texts(layers, "message"))
    words = words or (body if isinstance(body, str) else json.dumps(body))
    written = [*_texts(layers, "failed_generation"), *_QUOTED_BY_OLLAMA.findall(words), ""]
    meaning = _meaning(status, _texts(layers, "code") + _texts(layers, "type"), words)
    return Complaint(status, words, meaning, written[0])


def _meaning(status: int, codes: list[str], words: str) -> Meaning:
    for code in codes:
        if code in _MEANING_OF_CODE:
            return _MEANING_OF_CODE[code]
    if status not in (401, 402, 403, *_PASSING_STATUSES):
        for meaning, pattern in _MEANING_OF_WORDS.items():
            if re.search(pattern, words, re.IGNORECASE):
                return meaning
    if status in _TIMEOUT_STATUSES:
        return "timeout"
    return "passing" if status in _PASSING_STATUSES or not 400 <= status < 500 else "refused"


def _layers(error: object) -> list[dict[str, Any]]:
    """The error, and those inside it. A gateway keeps its provider's as text in `metadata.raw`."""
    layers: list[dict[str, Any]] = []
    while error and len(layers) < _MOST_WRAPPINGS:
        if isinstance(error, str):
            with suppress(ValueError, RecursionError):
                error = json.loads(error)
        if isinstance(error, list) and error:
            error = error[0]
        layers.append(layer := error if isinstance(error, dict) else {"message": error})
        metadata = layer.get("metadata")
        error = layer.get("error") or (isinstance(metadata, dict) and metadata.get("raw"))
    return layers


def _texts(layers: list[dict[str, Any]], key: str) -> list[str]:
    return [layer[key] for layer in layers if isinstance(layer.get(key), str)]
