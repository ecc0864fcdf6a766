"""Checkers take turns, one to a core, so that their own time-outs do not depend on the load."""

import os
import socket
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from harness_gym.envs.sandbox.daemon import cores
from harness_gym.pool import usable_cpus

_POLL_SECONDS = 0.005
_IDLE_WINDOW, _IDLE_SHARE = 0.3, 0.8

_next_in_line = threading.Lock()
_claims: weakref.WeakSet[socket.socket] = weakref.WeakSet()
_turns_off_linux = threading.Semaphore(usable_cpus())


@contextmanager
def checker_slot() -> Iterator[None]:
    """Waits for a core that has no checker, or that its checker leaves idle."""
    with _claim_core() if sys.platform == "linux" else _turns_off_linux:
        yield


def _claim_core() -> AbstractContextManager[object]:
    with _next_in_line:
        since, idle = time.monotonic(), None
        while (held := next(filter(None, map(cores.claim, cores.usable())), None)) is None:
            idle = cores.idle_seconds() if idle is None else idle
            if (waited := time.monotonic() - since) >= _IDLE_WINDOW:
                # Checkers that sleep, or wait for a download, must not hold up the rest.
                if cores.idle_seconds() - idle >= _IDLE_SHARE * waited:
                    return nullcontext()
                since, idle = time.monotonic(), None
            time.sleep(_POLL_SECONDS)
        _claims.add(held)
        return held


def _forget_claims() -> None:
    global _next_in_line
    _next_in_line = threading.Lock()
    for held in _claims:
        held.close()


os.register_at_fork(after_in_child=_forget_claims)
