"""Asks a model for a JSON object, and finds it in the reply."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from harness_space.calls import Message
from harness_space.parsing.call_blocks import DECODER
from harness_space.parsing.reasoning import split_inline
from harness_space.parsing.reply import read_reply, text_of

_MAX_REPLY_BYTES = 1_000_000
_MOST_OBJECTS_TRIED = 2_000
_OBJECT = re.compile(r'\{\s*"([^"]{0,100})')


def ask_for_text(model: Callable[[dict[str, Any]], object], messages: Sequence[Message]) -> str:
    """The whole content of its reply. A policy may wrap that together with token counts."""
    answer = model({"messages": list(messages), "tools": []})
    return text_of(read_reply(getattr(answer, "action", answer), _MAX_REPLY_BYTES).message)


def last_object(
    reply: str,
    is_wanted: Callable[[dict[str, Any]], bool] = bool,
    opening_keys: Sequence[str] = (),
) -> dict[str, Any] | None:
    """The last wanted one after any reasoning, since an earlier one may be a draft or a quotation.

    If a later one that begins with one of `opening_keys` breaks off, there is none.
    """
    text, end, found = split_inline(reply)[1], 0, None
    for start in list(_OBJECT.finditer(text))[-_MOST_OBJECTS_TRIED:]:
        if start.start() < end:
            continue
        try:
            value, after = DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            found = None if start[1] in opening_keys else found
            continue
        if is_wanted(value):
            found, end = value, after
    return found
