"""Lets one thread close an env while another, which plays in it, waits for its model.

A thread cannot be interrupted, and a reply can take minutes. So the rollout loop steps outside the
gate while it waits, and finds it shut when it comes back.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_current = threading.local()


class Stopped(BaseException):
    """Not an `Exception`, so that nothing mistakes it for a failed episode and records it."""


class Gate:
    """`on_shut` runs once, when the gate is shut and no thread is inside."""

    def __init__(self, on_shut: Callable[[], None]) -> None:
        self._on_shut = on_shut
        self._lock = threading.Lock()
        self._is_shut = self._is_occupied = False
        self._done = threading.Event()

    @contextmanager
    def entered(self) -> Iterator[None]:
        self.enter()
        _current.gate = self
        try:
            yield
        finally:
            _current.gate = None
            self.leave()

    def refuse_if_shut(self) -> None:
        if self._is_shut:
            raise Stopped

    def enter(self) -> None:
        with self._lock:
            self.refuse_if_shut()
            self._is_occupied = True

    def leave(self) -> None:
        with self._lock:
            is_last, self._is_occupied = self._is_shut and self._is_occupied, False
        if is_last:
            self._finish()

    def shut(self) -> None:
        with self._lock:
            is_last, self._is_shut = not (self._is_shut or self._is_occupied), True
        if is_last:
            self._finish()

    def wait(self, seconds: float) -> None:
        self._done.wait(seconds)

    def _finish(self) -> None:
        try:
            self._on_shut()
        finally:
            self._done.set()


@contextmanager
def outside_env() -> Iterator[None]:
    """Marks a wait during which this thread's env may be closed. Raises `Stopped` if it was."""
    gate: Gate | None = getattr(_current, "gate", None)
    if gate is None:
        yield
        return
    _current.gate = None
    gate.leave()
    try:
        gate.refuse_if_shut()
        yield
    finally:
        gate.enter()
        _current.gate = gate
