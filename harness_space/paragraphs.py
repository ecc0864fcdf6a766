"""Splits a prompt into paragraphs, and takes some of them out."""

import re
from collections.abc import Container
from itertools import pairwise

_BLANK_LINES = re.compile(r"\r?\n(?:[^\S\n]*\n)+")
_FENCE = re.compile(r"^[ \t]*(```|~~~).*$", re.MULTILINE)


def paragraphs(prompt: str) -> list[str]:
    return [prompt[start:end] for start, end in _spans(prompt)]


def without(prompt: str, removed: Container[int]) -> str:
    """`removed` are counted from 0. Whatever stays is as it was written, white space included."""
    spans = _spans(prompt)
    kept = [at for at in range(len(spans)) if at not in removed]
    if not kept:
        return "" if spans else prompt
    pieces = [prompt[: spans[0][0]], prompt[slice(*spans[kept[0]])]]
    pieces += [prompt[spans[at - 1][1] : spans[at][1]] for at in kept[1:]]
    return "".join([*pieces, prompt[spans[-1][1] :]])


def _spans(prompt: str) -> list[tuple[int, int]]:
    """Blank lines part paragraphs, except inside a fenced block of code."""
    fences = [match.start() for match in _FENCE.finditer(prompt)]
    fenced = list(zip(fences[::2], fences[1::2], strict=False))
    gaps = [
        gap.span()
        for gap in _BLANK_LINES.finditer(prompt)
        if not any(opens < gap.start() < closes for opens, closes in fenced)
    ]
    spans = []
    for (_, start), (end, _) in pairwise([(0, 0), *gaps, (len(prompt), 0)]):
        text = prompt[start:end]
        if text.strip():
            spans.append((end - len(text.lstrip("\r\n")), start + len(text.rstrip())))
    return spans
