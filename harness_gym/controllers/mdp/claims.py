"""Finds a draft's claims, and how many of them the gathered facts bear out."""

import re
from collections.abc import Iterable, Sequence

_MOST_CLAIMS = 8
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_LONG_WORD = re.compile(r"\w{4,}")


def claims_in(text: str) -> list[str]:
    """Sentences of 20 to 250 characters that are no question, heading or fenced code."""
    prose = "\n".join(text.split("```")[::2])
    sentences = (sentence.strip() for sentence in _SENTENCE_END.split(prose))
    claims = [
        sentence
        for sentence in sentences
        if 20 <= len(sentence) <= 250
        and not sentence.startswith("#")
        and not sentence.endswith("?")
        and _LONG_WORD.search(sentence)
    ]
    return claims[:_MOST_CLAIMS]


def supported_share(claims: Sequence[str], facts: Iterable[str]) -> float:
    """A claim is supported when over a fifth of its long words occur in the facts."""
    if not claims:
        return 0.0
    known = _long_words("\n".join(facts))
    return sum(5 * len(own & known) > len(own) for own in map(_long_words, claims)) / len(claims)


def _long_words(text: str) -> set[str]:
    return set(_LONG_WORD.findall(text.casefold()))
