"""Notices a server that shortens a long prompt, and answers as if it had read all of it."""

from collections.abc import Callable

_BYTES_PER_TOKEN = 5
_SMALLEST_WINDOW = 64


class TruncationWatch:
    """A count that is low for its prompt's size, or that looks like a limit, is put to a test.

    Each test that finds nothing makes the next one rarer. Racing threads only repeat a test.
    """

    def __init__(self) -> None:
        self._bytes_per_token: float = _BYTES_PER_TOKEN
        self._most = self._size_of_most = self._read_whole = 0

    def was_cut(self, tokens: int, size: int, is_limit: Callable[[], bool]) -> bool:
        """`tokens` is the server's count for a request of `size` bytes."""
        if tokens < _SMALLEST_WINDOW:
            return False
        is_low = size > tokens * self._bytes_per_token
        is_round = tokens >= self._most and not (tokens % 100 and tokens % 256)
        is_stuck = tokens == self._most and size != self._size_of_most
        if tokens > self._most:
            self._most, self._size_of_most = tokens, size
        if not is_low and not ((is_round or is_stuck) and tokens > self._read_whole):
            return False
        if is_limit():
            return True
        self._read_whole = max(self._read_whole, tokens)
        self._bytes_per_token = max(self._bytes_per_token, 1.1 * size / tokens)
        return False
