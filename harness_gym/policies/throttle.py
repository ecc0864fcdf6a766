"""Sends fewer requests at once to a server that has said it has no room for them all.

llama.cpp fails every running request when their shared cache fills, so resending them together
would only fill it again.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_REQUESTS_TO_WIDEN = 50


class Throttle:
    """It has no limit until it is narrowed, and then widens by one after a run of requests."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._limit = math.inf
        self._running = self._since_change = 0

    @contextmanager
    def admitted(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._running < self._limit)
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._since_change += 1
                if self._since_change == _REQUESTS_TO_WIDEN:
                    self._limit, self._since_change = self._limit + 1, 0
                self._changed.notify(2)

    def narrow(self) -> None:
        with self._changed:
            self._limit = max(1, min(self._limit, (self._running + 1) // 2))
            self._since_change = 0

    def __reduce__(self) -> tuple[object, ...]:
        return Throttle, ()
