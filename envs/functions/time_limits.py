"""Runs users' plain functions so that a call which never returns can be left behind."""

import ctypes
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

POLL_SECONDS = 0.05
_SECONDS_TO_STOP = 0.5

# A call's value and its error. A `Future` would cost more than the rest of a step.
_Outcome = SimpleQueue[tuple[Any, BaseException | None]]
_Jobs = SimpleQueue[tuple[Callable[[], Any], _Outcome] | None]
_running: set[_Outcome] = set()


class TimedOut(Exception):
    """Unlike `TimeoutError`, it cannot have come from the user's own code."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"timed out after {seconds:g} seconds")


class Interrupted(BaseException):
    """Is raised inside a call that ran out of time, so that it changes nothing later."""


def interrupt(thread: threading.Thread) -> None:
    """A thread that is inside C code, as in `sleep`, stops when that returns."""
    ident = ctypes.c_ulong(thread.ident or 0)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(Interrupted))


class EpisodeThread:
    """All of an episode's functions run here, since what `setup` makes may be tied to its thread.

    `on_timeout` may end what a late call is waiting for. If the call still does not stop, a new
    thread takes over, and `is_replaced` says so.
    """

    def __init__(self) -> None:
        self.is_replaced = False
        self.on_timeout: Callable[[], None] = lambda: None
        self._start()

    def run(self, work: Callable[[], Any], seconds: float | None) -> Any:
        outcome: _Outcome = SimpleQueue()
        _running.add(outcome)
        try:
            self._jobs.put((work, outcome))
            value, error = _wait_for(outcome, seconds, self._cpu_time)
        except BaseException:
            self._stop_call()
            raise
        finally:
            _running.discard(outcome)
        if error is not None:
            raise error
        return value

    def close(self) -> None:
        self._end()

    def _start(self) -> None:
        self._jobs: _Jobs = SimpleQueue()
        self._thread = threading.Thread(
            target=copy_context().run, args=(_serve, self._jobs), name="tools", daemon=True
        )
        self._thread.start()
        self._cpu_time = _cpu_clock(self._thread)
        self._end = weakref.finalize(self, self._jobs.put, None)

    def _stop_call(self) -> None:
        interrupt(self._thread)
        self.on_timeout()
        outcome: _Outcome = SimpleQueue()
        self._jobs.put((lambda: None, outcome))
        try:
            outcome.get(timeout=_SECONDS_TO_STOP)
        except Empty:
            self.is_replaced = True
            self._end()
            self._start()


def _cpu_clock(thread: threading.Thread) -> Callable[[], float]:
    """macOS has none for another thread, so there it is the process's."""
    if not hasattr(time, "pthread_getcpuclockid"):
        return time.process_time
    return partial(time.clock_gettime, time.pthread_getcpuclockid(thread.ident or 0))


def _wait_for(outcome: _Outcome, seconds: float | None, cpu_time: Callable[[], float]) -> Any:
    """Threads share one interpreter, so a call that computes is charged only its share of time."""
    used, wall, cpu = 0.0, time.monotonic(), cpu_time()
    while True:
        try:
            return outcome.get(timeout=POLL_SECONDS)
        except Empty:
            before, cpu_before, wall, cpu = wall, cpu, time.monotonic(), cpu_time()
        used += (wall - before) / (len(_running) if cpu > cpu_before else 1)
        if seconds is not None and used >= seconds:
            raise TimedOut(seconds)


def _serve(jobs: _Jobs) -> None:
    while True:
        # An interruption may come just after the call that it was meant for.
        with suppress(Interrupted):
            while job := jobs.get():
                work, outcome = job
                try:
                    outcome.put((work(), None))
                except BaseException as error:
                    outcome.put((None, error))
            return
