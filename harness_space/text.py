"""Keeps text bounded and encodable."""

import re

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


def shared_length(one: str, other: str) -> int:
    """How many characters both begin with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))


def _gap(count: int) -> str:
    return f"\n[... {count} characters omitted ...]\n"
