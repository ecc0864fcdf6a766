"""Lets one thread close an env while another, which plays in it, waits for its model.

A thread cannot be interrupted, and a reply can take minutes. So the rollout loop leaves the env
while it waits, and learns on its return whether it has been cancelled.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_current = threading.local()


class Stopped(BaseException):
    """Not an `Exception`, so that nothing mistakes it for a failed episode and records it."""


class Cancellation:
    """`on_cancel` runs once, after `cancel`, as soon as no thread is inside the env."""

    def __init__(self, on_cancel: Callable[[], None]) -> None:
        self._on_cancel = on_cancel
        self._lock = threading.Lock()
        self._is_cancelled = self._is_occupied = False
        self._done = threading.Event()

    @contextmanager
    def entered(self) -> Iterator[None]:
        self.enter()
        _current.cancellation = self
        try:
            yield
        finally:
            _current.cancellation = None
            self.leave()

    def refuse_if_cancelled(self) -> None:
        if self._is_cancelled:
            raise Stopped

    def enter(self) -> None:
        with self._lock:
            self.refuse_if_cancelled()
            self._is_occupied = True

    def leave(self) -> None:
        with self._lock:
            is_last, self._is_occupied = self._is_cancelled and self._is_occupied, False
        if is_last:
            self._finish()

    def cancel(self) -> None:
        with self._lock:
            is_last, self._is_cancelled = not (self._is_cancelled or self._is_occupied), True
        if is_last:
            self._finish()

    def wait(self, seconds: float) -> None:
        self._done.wait(seconds)

    def _finish(self) -> None:
        try:
            self._on_cancel()
        finally:
            self._done.set()


@contextmanager
def outside_env() -> Iterator[None]:
    """Marks a wait during which this thread's env may be closed. Raises `Stopped` if it was."""
    cancellation: Cancellation | None = getattr(_current, "cancellation", None)
    if cancellation is None:
        yield
        return
    _current.cancellation = None
    cancellation.leave()
    try:
        cancellation.refuse_if_cancelled()
        yield
    finally:
        cancellation.enter()
        _current.cancellation = cancellation
