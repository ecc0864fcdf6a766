"""Splits a name into words, and writes words as a name in one of the usual cases."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache

_WORDS = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[0-9]+")

CASES: dict[str, Callable[[Sequence[str]], str]] = {
    "snake": "_".join,
    "kebab": "-".join,
    "camel": lambda words: words[0] + "".join(map(str.capitalize, words[1:])),
    "pascal": lambda words: "".join(map(str.capitalize, words)),
    "upper_snake": lambda words: "_".join(words).upper(),
    "pascal_snake": lambda words: "_".join(map(str.capitalize, words)),
}


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """In lower case and without accents. Letters of other scripts are left out."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return tuple(word.lower() for word in _WORDS.findall(plain))
