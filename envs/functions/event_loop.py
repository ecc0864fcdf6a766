"""Runs users' coroutines from the env's synchronous methods.

Every episode shares one loop, since an async client or a lock is tied to the loop that first used
it, and users keep those in module globals. A coroutine that blocks holds up all the others, so that
time counts against its own limit alone.
"""

import asyncio
import os
import threading
import time
from collections.abc import Awaitable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from harness_gym.envs.core.failures import Outage
from harness_gym.envs.functions.time_limits import POLL_SECONDS, Interrupted, TimedOut, interrupt


@dataclass(eq=False)
class Owner:
    """Whose work a task is, with every task that it starts, and how long a call of it may take."""

    seconds: float | None


_owner: ContextVar[Owner | None] = ContextVar("owner", default=None)
_starting = threading.Lock()
_loops: dict[tuple[int, str], "SharedLoop"] = {}


class SharedLoop:
    """It is lost, and another takes its place, once a task has blocked it for a whole limit."""

    def __init__(self, name: str) -> None:
        self._blocker: Owner | None = None
        self._owners: WeakKeyDictionary[asyncio.Task[Any], Owner | None] = WeakKeyDictionary()
        self._loop = asyncio.new_event_loop()
        self._loop.set_task_factory(self._new_task)
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    @property
    def is_lost(self) -> bool:
        return self._blocker is not None

    def start(self, work: Awaitable[Any], owner: Owner) -> Future[Any]:
        token = _owner.set(owner)
        try:
            return asyncio.run_coroutine_threadsafe(_without_exit(work), self._loop)
        finally:
            _owner.reset(token)

    def result(self, future: Future[Any], owner: Owner, seconds: float | None) -> Any:
        used = held = 0.0
        before, holder = time.monotonic(), None
        while wait([future], POLL_SECONDS).not_done:
            now, task = time.monotonic(), asyncio.current_task(self._loop)
            running = self._owners.get(task) if task else None
            held = held + now - before if task is holder else 0
            used += now - before if running in (None, owner) else 0
            before, holder = now, task
            if running and running.seconds and held > running.seconds:
                self._give_up(running)
            if seconds is not None and (used >= seconds or self._blocker is owner):
                raise TimedOut(seconds)
            if self.is_lost:
                raise Outage("an async function of another call blocked the event loop for good")
        return future.result()

    def _give_up(self, blocker: Owner) -> None:
        if not self.is_lost:
            self._blocker = blocker
            interrupt(self._thread)

    def _new_task(self, loop: Any, coroutine: Any, /, **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(coroutine, loop=loop, **options)
        self._owners[task] = _owner.get()
        return task

    def _run(self) -> None:
        with suppress(Interrupted):
            self._loop.run_forever()


def shared_loop(name: str = "async tools") -> SharedLoop:
    """Kept by process id, since a forked worker has its parent's loop without the thread."""
    with _starting:
        key = os.getpid(), name
        if key not in _loops or _loops[key].is_lost:
            _loops[key] = SharedLoop(name)
        return _loops[key]


def awaited(work: Awaitable[Any], seconds: float | None) -> Any:
    """Work that a lost loop never began moves to the next one."""
    unbegun, owner = [work], Owner(seconds)

    async def begin(loop: SharedLoop) -> Any:
        return None if loop.is_lost else await unbegun.pop()

    while True:
        loop = shared_loop()
        future = loop.start(begin(loop), owner)
        try:
            value = loop.result(future, owner, seconds)
            if not unbegun:
                return value
        except Outage:
            if not unbegun:
                raise
        finally:
            if not (unbegun and loop.is_lost):
                future.cancel()


async def _without_exit(work: Awaitable[Any]) -> Any:
    try:
        return await work
    except (SystemExit, Interrupted) as error:
        # The first would stop the loop, and with it every other episode.
        raise RuntimeError(f"it ended with {error!r}") from error
