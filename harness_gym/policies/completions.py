"""Reads what a chat completions endpoint sends back."""

import json
import math
from typing import Any

from harness_gym.rollouts import Sampled
from harness_space.parsing.sampled import FILTERED, standard_finish_reason

UNPARSED_CALL = "the server could not parse it; use the tool-call format that you were given"
_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
_BROKEN_OFF = ("abort", "error", "insufficient_system_resource", "network_error")


class BadCompletion(Exception):
    """The server's fault. An empty message that the model really wrote is not one.

    `error` is what the body says went wrong, if it says anything.
    """

    def __init__(self, problem: str, error: object = None) -> None:
        super().__init__(problem)
        self.error = error


def read_completion(text: str) -> Sampled:
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        raise BadCompletion("it is not whole JSON" if text.strip() else "it is empty") from None
    choices = (body := _fields(body)).get("choices")
    choice = _fields(choices[0] if isinstance(choices, list) and choices else None)
    message, finish = choice.get("message"), standard_finish_reason(choice.get("finish_reason"))
    is_malformed = "malformed_function_call" in finish
    if not message and (is_malformed or finish in ("length", "content_filter")):
        # The model has had its try, though nothing is left of it.
        message = {"content": ""}
    error = choice.get("error") or body.get("error")
    if not isinstance(message, dict) or not message:
        raise BadCompletion("it holds no message", error)
    if finish in _BROKEN_OFF:
        raise BadCompletion(f"its finish_reason is {finish!r}", error)
    if error and not finish:
        raise BadCompletion("it holds an error", error)

    sampling: dict[str, Any] = {"finish_reason": finish}
    if is_malformed or finish == "content_filter":
        sampling["call_error"] = UNPARSED_CALL if is_malformed else FILTERED
    counts = map(_fields(body.get("usage")).get, _COUNTS)
    read, written, total = [n if type(n) is int else 0 for n in counts]
    # xAI and Gemini count reasoning in the total alone.
    written = max(written, total - read) if read else written
    sampling["usage"] = {"prompt_tokens": read, "completion_tokens": written}
    prompt_ids, completion_ids = body.get("prompt_token_ids"), choice.get("token_ids")
    if _is_list_of(prompt_ids, int) and _is_list_of(completion_ids, int):
        sampling |= {"prompt_ids": prompt_ids, "completion_ids": completion_ids}
    tokens = _fields(choice.get("logprobs")).get("content")
    if isinstance(tokens, list):
        logprobs: list[Any] = [_fields(token).get("logprob") for token in tokens]
        if _is_list_of(logprobs, int, float) and all(-math.inf < n < 1 for n in logprobs):
            sampling["logprobs"] = logprobs
    # Servers fill in every field that they know, and some refuse their own nulls in a history.
    said = {key: value for key, value in message.items() if value is not None and value != []}
    return Sampled({"role": "assistant", "content": "", **said}, sampling)


def _fields(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _is_list_of(value: object, *kinds: type) -> bool:
    return isinstance(value, list) and all(type(item) in kinds for item in value)
