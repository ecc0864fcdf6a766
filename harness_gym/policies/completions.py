"""Reads what a chat completions endpoint sends back."""

import json
import math
import re
from typing import Any

from harness_gym.rollouts import Sampled

_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum (model|allowed) length|max_model_len"
    r"|(prompt|input) is too long|exceeds the maximum number of tokens"
    r"|`inputs` tokens \+ `max_new_tokens`",
    re.IGNORECASE,
)


class BadCompletion(Exception):
    """The server's fault. An empty message that the model really wrote is not one."""


def is_overflow(complaint: str) -> bool:
    return bool(_OVERFLOW.search(complaint))


def read_completion(text: str) -> Sampled:
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        raise BadCompletion("it is not whole JSON" if text.strip() else "it is empty") from None
    choice = _at(body, "choices", 0)
    message, finish = _at(choice, "message"), _at(choice, "finish_reason")
    if not isinstance(message, dict) or not message:
        raise BadCompletion(str(_at(body, "error", "message") or "it holds no message"))
    if finish in ("abort", "error"):
        raise BadCompletion(f"its finish_reason is {finish!r}")

    sampling: dict[str, Any] = {"finish_reason": finish if isinstance(finish, str) else ""}
    usage = {name: _at(body, "usage", name) for name in ("prompt_tokens", "completion_tokens")}
    sampling["usage"] = {name: n if type(n) is int else 0 for name, n in usage.items()}
    prompt_ids, completion_ids = _at(body, "prompt_token_ids"), _at(choice, "token_ids")
    if _is_list_of(prompt_ids, int) and _is_list_of(completion_ids, int):
        sampling |= {"prompt_ids": prompt_ids, "completion_ids": completion_ids}
    tokens = _at(choice, "logprobs", "content")
    if isinstance(tokens, list):
        logprobs = [_at(token, "logprob") for token in tokens]
        if _is_list_of(logprobs, int, float) and all(-math.inf < n < 1 for n in logprobs):
            sampling["logprobs"] = logprobs
    # Servers fill in every field that they know, and some refuse their own nulls in a history.
    said = {key: value for key, value in message.items() if value is not None and value != []}
    return Sampled({"role": "assistant", "content": "", **said}, sampling)


def _at(value: Any, *path: str | int) -> Any:
    for key in path:
        if isinstance(key, str):
            value = value.get(key) if isinstance(value, dict) else None
        else:
            value = value[key] if isinstance(value, list) and len(value) > key else None
    return value


def _is_list_of(value: object, *kinds: type) -> bool:
    return isinstance(value, list) and all(type(item) in kinds for item in value)
