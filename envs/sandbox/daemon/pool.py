"""The daemon's supervisors. Forking one costs more than a short command, so they are reused."""

import gc
import os
import socket
import time
from contextlib import suppress

from . import supervisor

_IDLE_SECONDS = 2.0


class Pool:
    def __init__(self) -> None:
        self.channels: dict[int, socket.socket] = {}
        self._idle_since: dict[int, float] = {}

    def hand_over(self, request: bytes, descriptors: list[int]) -> int:
        """Returns the pid of the supervisor that took the jail."""
        while self._idle_since:
            pid, _ = self._idle_since.popitem()
            with suppress(ConnectionError):
                socket.send_fds(self.channels[pid], [request], descriptors)
                return pid
        pid = self._fork()
        socket.send_fds(self.channels[pid], [request], descriptors)
        return pid

    def hear_from(self, pid: int) -> None:
        """A supervisor speaks only to say that it is free again, and falls silent by dying."""
        with suppress(ConnectionError):
            if self.channels[pid].recv(1):
                self._idle_since[pid] = time.monotonic()
                return
        self._idle_since.pop(pid, None)
        self.channels.pop(pid).close()

    def retire_idle(self) -> None:
        """Otherwise a long run would hold for good as many as its busiest moment needed."""
        cutoff = time.monotonic() - _IDLE_SECONDS
        for pid in [pid for pid, since in self._idle_since.items() if since < cutoff]:
            del self._idle_since[pid]
            with suppress(OSError):
                self.channels[pid].shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Each supervisor then ends its jail, and exits."""
        while self.channels:
            self.channels.popitem()[1].close()

    def _fork(self) -> int:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        gc.freeze()
        with theirs:
            if pid := os.fork():
                self.channels[pid] = ours
                return pid
            try:
                os.dup2(theirs.fileno(), 0)
                os.closerange(3, os.sysconf("SC_OPEN_MAX"))
                supervisor.work(socket.socket(fileno=0))
            except BaseException as error:
                os.write(2, f"harness-gym: a sandbox's supervisor failed: {error!r}\n".encode())
            finally:
                os._exit(0)
