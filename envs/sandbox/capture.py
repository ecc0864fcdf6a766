"""Keeps both ends of a program's output, in bounded memory."""

from collections.abc import Callable

from harness_space.text import clip

_LONGEST_CHARACTER = 4


class Capture:
    def __init__(self, chars: int, ceiling: int) -> None:
        """Keeps enough to show `chars` characters, and is full after `ceiling` bytes."""
        self.room = ceiling
        self._end_bytes = chars * _LONGEST_CHARACTER + 4096
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self.room -= len(data)
        self._kept += data
        if (excess := len(self._kept) - 2 * self._end_bytes) > 0:
            del self._kept[self._end_bytes : self._end_bytes + excess]
            self._dropped += excess

    def skip(self, count: int) -> None:
        """Counts bytes from the middle of the output, which were never fetched."""
        self.room -= count
        self._dropped += count

    def text(self, chars: int, translate: Callable[[str], str]) -> str:
        return clip(translate(self._kept.decode(errors="replace")), chars, self._dropped)
