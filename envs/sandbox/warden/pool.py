"""The warden's supervisors. Forking one costs more than a short command, so they are reused."""

import gc
import os
import socket
from contextlib import suppress

from . import supervisor


class Pool:
    def __init__(self) -> None:
        self.channels: dict[int, socket.socket] = {}
        self._idle: list[int] = []

    def hand_over(self, request: bytes, descriptors: list[int]) -> int:
        """Returns the pid of the supervisor that took the jail."""
        while self._idle:
            pid = self._idle.pop()
            with suppress(KeyError, ConnectionError):
                socket.send_fds(self.channels[pid], [request], descriptors)
                return pid
        pid = self._fork()
        socket.send_fds(self.channels[pid], [request], descriptors)
        return pid

    def hear_from(self, pid: int) -> None:
        """A supervisor speaks only to say that it is free again, and falls silent by dying."""
        with suppress(ConnectionError):
            if self.channels[pid].recv(1):
                self._idle.append(pid)
                return
        self.channels.pop(pid).close()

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
