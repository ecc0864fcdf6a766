"""The warden's main loop."""

from __future__ import annotations

import gc
import marshal
import os
import select
import signal
import socket
import time
from contextlib import suppress

from . import disk, kernel, seccomp, supervisor
from .watchdog import Watchdog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plan import Plan

_LARGEST_REQUEST = 1 << 20
_IDLE_SECONDS = 1.0


def serve(owner: int) -> None:
    """Takes requests on standard input, a socket, until the process `owner` leaves or dies."""
    channel = socket.socket(fileno=0)
    kernel.adopt_orphans()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # A job scheduler signals every process at once; we go when the owner has, after tidying up.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, supervisor.STOP_SIGNALS)
    gc.freeze()
    watchdog = Watchdog()
    folders: set[str] = set()
    try:
        while os.getppid() == owner:
            wait = max(0.0, watchdog.due - time.monotonic()) if watchdog.limits else _IDLE_SECONDS
            if select.select([channel], [], [], wait)[0] and not _handle(
                channel, watchdog, folders
            ):
                break
            if _reap(watchdog) and time.monotonic() >= watchdog.due:
                watchdog.scan()
    finally:
        for pid in watchdog.limits:
            os.kill(pid, signal.SIGTERM)
        while _reap(watchdog):
            time.sleep(0.001)
            if time.monotonic() >= watchdog.due:
                watchdog.scan()
        for folder in folders:
            with suppress(OSError):
                disk.remove(folder)


def _handle(channel: socket.socket, watchdog: Watchdog, folders: set[str]) -> bool:
    request, descriptors, _, _ = socket.recv_fds(channel, _LARGEST_REQUEST, 5)
    if not request:
        return False
    verb, subject = marshal.loads(request)
    if verb == "track":
        folders.add(subject)
    elif verb == "forget":
        folders.discard(subject)
    else:
        # If we cannot fork, the owner sees the jail's pipes close and reports that.
        with suppress(OSError):
            pid = _start_supervisor(subject, descriptors)
            watchdog.limits[pid] = (subject["memory_bytes"], subject["processes"])
    for descriptor in descriptors:
        os.close(descriptor)
    return True


def _start_supervisor(plan: Plan, descriptors: list[int]) -> int:
    if plan["landlock_abi"]:
        seccomp.landlock_filter(plan["landlock_abi"])  # Cached here, so built once for all jails.
    if pid := os.fork():
        return pid
    try:
        # The channel must not stay open in a jail, nor the control socket.
        os.dup2(1, 0)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        supervisor.supervise(plan, socket.socket(fileno=descriptors[0]), descriptors[1:])
    except BaseException as error:
        os.write(2, f"harness-gym: a sandbox's supervisor failed: {error!r}\n".encode())
    finally:
        os._exit(0)


def _reap(watchdog: Watchdog) -> bool:
    """Whether any child is left."""
    try:
        while pid := os.waitpid(-1, os.WNOHANG)[0]:
            watchdog.limits.pop(pid, None)
    except ChildProcessError:
        return False
    return True
