"""Keeps episodes apart where `setup` resets state that they all use, and makes none of its own."""

import inspect
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

from harness_space import UsageError

_MOST_IDLE_SECONDS = 1800
_CANNOT_OVERLAP = (
    "setup returns None or an object of its module's, so episodes share their state and cannot "
    "overlap, as they do here. Have setup return a new object, and tools take it as `state`"
)

_thread = threading.local()
_locks: dict[object, "StateLock"] = {}


def never_wait() -> None:
    """For a thread whose episode must move in step with others, where waiting would never end."""
    _thread.never_waits = True


def lock_for(setup: Callable[..., Any]) -> "StateLock":
    return _locks.setdefault(setup if isinstance(setup, Hashable) else id(setup), StateLock())


def is_shared(state: Any, setup: Callable[..., Any]) -> bool:
    if state is None or isinstance(state, str | bytes | int | float | tuple | frozenset):
        return state is None
    function = inspect.unwrap(setup)
    if not hasattr(function, "__globals__"):
        return False
    outside = list(function.__globals__.values())
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            outside.append(cell.cell_contents)
    return any(each is state for each in outside)


class StateLock:
    """An episode takes it before `setup`, unless the first one has shown that none needs it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._is_needed: bool | None = None
        self._holder: object = None
        self._holder_thread = threading.main_thread()
        self._last_used = 0.0

    def acquire(self, episode: object) -> None:
        with self._changed:
            while self._is_needed is not False and self._must_wait():
                is_idle = time.monotonic() - self._last_used > _MOST_IDLE_SECONDS
                if self._is_needed and (is_idle or getattr(_thread, "never_waits", False)):
                    raise UsageError(_CANNOT_OVERLAP)
                self._changed.wait(1)
            self._holder, self._holder_thread = episode, threading.current_thread()
            self._last_used = time.monotonic()

    def settle(self, episode: object, is_needed: bool) -> None:
        """Says what this episode's `setup` has shown."""
        with self._changed:
            self._is_needed = self._is_needed or is_needed
            if not is_needed:
                self.release(episode)
            self._changed.notify_all()

    def is_held_by(self, episode: object) -> bool:
        return self._holder is episode

    def check(self, episode: object) -> None:
        if not self.is_held_by(episode):
            raise UsageError(_CANNOT_OVERLAP)
        self._last_used = time.monotonic()

    def release(self, episode: object) -> None:
        with self._changed:
            if self.is_held_by(episode):
                self._holder = None
                self._changed.notify_all()

    def _must_wait(self) -> bool:
        """An episode that a program has left open is taken over, and `check` refuses it later."""
        thread = self._holder_thread
        is_left = thread in (threading.current_thread(), threading.main_thread())
        return self._holder is not None and thread.is_alive() and not is_left
