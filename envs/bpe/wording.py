"""How the stores shorten and compare text."""

import re
import string

from harness_space.text import encodable

LONGEST_ENTRY = 500

_STOP_WORDS = frozenset(
    "a an any at can do find for how i in is it my of on some that the this to what where with".split()  # noqa: E501, SIM905
)


def one_line(text: str, limit: int = LONGEST_ENTRY) -> str:
    """Text that cannot fill a prompt, pass for a second entry or drive a terminal."""
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", encodable(text)).split())
    return line if len(line) <= limit else f"{line[: limit - 3]}..."


def folded(text: str) -> str:
    """Equal for texts that differ only in case and spacing."""
    return " ".join(text.lower().split())


def keywords(text: str) -> set[str]:
    return {word.strip(string.punctuation) for word in text.lower().split()} - _STOP_WORDS - {""}
