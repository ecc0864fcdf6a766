"""Runs users' coroutines from the env's synchronous methods.

Every episode shares one loop, since an async client or a lock is tied to the loop that first used
it, and users keep those in module globals.
"""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from typing import Any

_starting = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}


class TimedOut(Exception):
    """Unlike `TimeoutError`, it cannot have come from the user's own code."""


def started(work: Awaitable[Any], seconds: float | None = None) -> Future[Any]:
    return asyncio.run_coroutine_threadsafe(_within(work, seconds), _loop())


def awaited(value: Any, seconds: float | None = None) -> Any:
    """What a function returned, or its result if that has to be awaited."""
    if not inspect.isawaitable(value):
        return value
    future = started(value, seconds)
    try:
        return future.result()
    finally:
        future.cancel()


async def _within(work: Awaitable[Any], seconds: float | None) -> Any:
    try:
        async with asyncio.timeout(seconds) as deadline:
            return await work
    except TimeoutError:
        if deadline.expired():
            raise TimedOut(f"timed out after {seconds:g} seconds") from None
        raise
    except SystemExit as error:
        # It would stop the loop, and with it every other episode.
        raise RuntimeError(f"exited with status {error.code}") from error


def _loop() -> asyncio.AbstractEventLoop:
    """Kept by process id, since a forked worker has its parent's loop without the thread."""
    with _starting:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="async tools", daemon=True).start()
        return _loops[os.getpid()]
