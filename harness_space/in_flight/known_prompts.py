"""Recognises a prompt's paragraphs again, though a date, a path or a task's data differs."""

import re
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness_space.config.settings import KnownPrompt

_DAYS_AND_MONTHS = (
    "Mon(day)?|Tue(sday)?|Wed(nesday)?|Thu(rsday)?|Fri(day)?|Sat(urday)?|Sun(day)?|Jan(uary)?|"
    "Feb(ruary)?|Mar(ch)?|Apr(il)?|May|June?|July?|Aug(ust)?|Sep(tember)?|Oct(ober)?|Nov(ember)?|"
    "Dec(ember)?|AM|PM"
)
_WORD = re.compile(r"[\w/\\.~-]+", re.ASCII)
_CHANGEABLE = re.compile(rf"[0-9/\\]|^({_DAYS_AND_MONTHS})\.?$")
_ALIKE = 0.5


def recognised(
    texts: Sequence[str],
    tools: Collection[str],
    known: Sequence["KnownPrompt"],
    others: Collection[str] = (),
) -> list[str | None]:
    """For each paragraph of one prompt, the known one that it is, or None.

    It is one with the same text, or else with the same but for numbers, dates and paths, or else
    the one in its place in a like prompt. `others` are known to be different paragraphs, so they
    are not matched by place.
    """
    # Sub-agents are told apart by their tools, and may have like paragraphs. Tools can come late.
    own = [k.paragraphs for k in known if set(k.tools) <= set(tools) and (k.tools or not tools)]
    ours, every = dict.fromkeys(chain(*own)), {p for each in known for p in each.paragraphs}
    found = [text if text in ours else None for text in texts]
    for at, text in enumerate(texts):
        if found[at] is None:
            same = [p for p in ours if masked(p) == masked(text) and p not in found]
            shared = text if text in every else None
            found[at] = max(same, key=lambda p: _likeness(p, text), default=shared)
    for prompt in own:
        blocks = SequenceMatcher(None, prompt, found, autojunk=False).get_opcodes()
        is_anchored = any(kind == "equal" for kind, *_ in blocks)
        for kind, start, end, first, last in blocks:
            for at in range(first, last) if kind == "replace" else ():
                free = [p for p in prompt[start:end] if p not in found and p not in others]
                if found[at] is not None:
                    continue
                if is_anchored and end - start == last - first:
                    found[at] = next((p for p in free if p == prompt[start + at - first]), None)
                else:
                    alike = [p for p in free if _likeness(p, texts[at]) >= _ALIKE]
                    found[at] = max(alike, key=lambda p: _likeness(p, texts[at]), default=None)
    return found


@lru_cache(maxsize=2048)
def masked(text: str) -> str:
    """With `#` for each number, date and path."""
    return _WORD.sub(lambda word: "#" if _CHANGEABLE.search(word[0]) else word[0], text)


def _likeness(one: str, other: str) -> float:
    """The share of their words that both have."""
    ours, theirs = set(one.split()), set(other.split())
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))
