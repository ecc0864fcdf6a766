"""Keeps text bounded and encodable."""

import re
from bisect import bisect_left
from typing import TypeVar

_Sliced = TypeVar("_Sliced", str, list[int], tuple[int, ...])
_GAP = re.compile(r"\n\[\.\.\. \d+ characters omitted \.\.\.\]\n")


def clip(text: str, limit: int, already_cut: int = 0) -> str:
    """At most `limit` characters: the head and the tail, with a count of what lay between.

    `already_cut` counts characters that were dropped from the middle before this call.
    """
    if len(text) <= limit and not already_cut:
        return text
    total = len(text) + already_cut
    kept = min(len(text), max(0, limit - len(_gap(total))))
    head, tail = kept - kept // 2, kept // 2
    return text[:head] + _gap(total - kept) + text[len(text) - tail :]


def is_clipped(text: str) -> bool:
    return _GAP.search(text) is not None


def encodable(text: str) -> str:
    """`text` with each lone surrogate, which no encoder or tokenizer accepts, replaced."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def shared_length(one: _Sliced, other: _Sliced) -> int:
    """How many characters or tokens both begin with."""
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])


def _gap(count: int) -> str:
    return f"\n[... {count} characters omitted ...]\n"
