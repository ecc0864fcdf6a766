"""The daemon's main loop."""

import marshal
import os
import resource
import select
import signal
import socket
import time
from contextlib import suppress

from . import disk, kernel, supervisor
from .pool import Pool
from .watchdog import Watchdog

_IDLE_SECONDS = 1.0


def serve(owner: int) -> None:
    """Takes requests on standard input, a socket, until the process `owner` leaves or dies."""
    kernel.adopt_orphans()
    os.umask(0o022)
    ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(ceiling, 1 << 14), ceiling))
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # A job scheduler signals every process at once; we go when the owner has, after tidying up.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, supervisor.STOP_SIGNALS)
    daemon = _Daemon(socket.socket(fileno=0))
    try:
        while os.getppid() == owner and daemon.take_turn():
            pass
    finally:
        daemon.tidy_up()


class _Daemon:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._pool = Pool()
        self._watchdog = Watchdog()
        self._folders: set[str] = set()

    def take_turn(self) -> bool:
        """False once the owner has left."""
        watchdog = self._watchdog
        supervisors = {channel.fileno(): pid for pid, channel in self._pool.channels.items()}
        poller = select.poll()
        for descriptor in (*supervisors, self._channel.fileno()):
            poller.register(descriptor, select.POLLIN)
        wait = max(0.0, watchdog.due - time.monotonic()) if watchdog.limits else _IDLE_SECONDS
        ready = dict(poller.poll(wait * 1000))
        for descriptor in ready.keys() & supervisors.keys():
            watchdog.limits.pop(supervisors[descriptor], None)
            self._pool.hear_from(supervisors[descriptor])
        self._pool.retire_idle()
        self._reap_and_scan()
        return self._channel.fileno() not in ready or self._handle_request()

    def tidy_up(self) -> None:
        self._pool.close()
        self._watchdog.limits.clear()
        self._watchdog.due = time.monotonic() + _IDLE_SECONDS
        while self._reap_and_scan():
            time.sleep(0.001)
        for folder in self._folders:
            with suppress(OSError):
                disk.remove(folder)

    def _handle_request(self) -> bool:
        request, descriptors = supervisor.receive(self._channel)
        if not request:
            return False
        verb, subject = marshal.loads(request)
        if verb == "track":
            self._folders.add(subject)
        elif verb == "forget":
            self._folders.discard(subject)
        else:
            # If we cannot fork, the owner sees the jail's pipes close and reports that.
            with suppress(OSError):
                pid = self._pool.hand_over(request, descriptors)
                self._watchdog.limits[pid] = (
                    subject["memory_bytes"],
                    subject["processes"],
                    subject["yields_to_grading"],
                )
        for descriptor in descriptors:
            os.close(descriptor)
        return True

    def _reap_and_scan(self) -> bool:
        """Whether any child is left."""
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return False
        if time.monotonic() >= self._watchdog.due:
            self._watchdog.scan(self._pool.channels.keys())
        return True
