"""This process's connection to its daemon, which runs while anyone holds a lease on it."""

import marshal
import os
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness_gym.envs.sandbox.errors import SandboxError

_BOOT = (
    "import os, sys; sys.path.append(sys.argv[1]); from daemon.server import serve; "
    "serve(int(sys.argv[2])); os._exit(0)"
)


class _Daemon:
    def __init__(self) -> None:
        # Reentrant, because the garbage collector may end a lease at any moment.
        self.lock = threading.RLock()
        self.leases = 0
        self.pid = os.getpid()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def send(self, request: bytes, descriptors: Sequence[int]) -> None:
        with self.lock:
            try:
                socket.send_fds(self._channel(), [request], descriptors, socket.MSG_NOSIGNAL)
            except ConnectionError:
                self._stop()
                socket.send_fds(self._channel(), [request], descriptors, socket.MSG_NOSIGNAL)

    def release(self) -> None:
        if self.pid == os.getpid():
            with self.lock:
                self.leases -= 1
                if self.leases == 0:
                    self._stop()

    def _channel(self) -> socket.socket:
        if self._running is None:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            ours.setblocking(True)
            theirs.setblocking(True)
            folder = str(Path(__file__).parent)
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOT, folder, str(self.pid)],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    cwd="/",
                    env={k: v for k, v in os.environ.items() if k == "LD_LIBRARY_PATH"},
                    start_new_session=True,
                )
            self._running = process, ours
        return self._running[1]

    def _stop(self) -> None:
        running, self._running = self._running, None
        if running is not None:
            process, channel = running
            with channel, suppress(OSError):
                # Closing is not enough: a forked child may hold a copy.
                channel.shutdown(socket.SHUT_RDWR)
            process.wait()


_daemons: dict[int, _Daemon] = {}


class Lease:
    """Keeps the daemon running from its first request until `release`. It can be used again."""

    def __init__(self) -> None:
        self._held: tuple[_Daemon, weakref.finalize[[], Lease]] | None = None

    def send(self, verb: str, subject: object, descriptors: Sequence[int] = ()) -> None:
        daemon = _daemons.get(os.getpid()) or _daemons.setdefault(os.getpid(), _Daemon())
        with daemon.lock:
            if self._held is None or self._held[0] is not daemon:
                daemon.leases += 1
                self._held = daemon, weakref.finalize(self, daemon.release)
        try:
            daemon.send(marshal.dumps((verb, subject)), descriptors)  # type: ignore[arg-type]
        except OSError as error:
            raise SandboxError(f"the sandbox's daemon cannot be reached: {error}") from error

    def release(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            held[1]()
