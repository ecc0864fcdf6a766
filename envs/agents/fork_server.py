"""Gives each episode of a user's agent a process of its own, which can be ended whole.

A trainer is large and has threads, so it forks only once. That copy has one thread and the user's
code, and it forks the episodes. So nothing of the agent's has to be pickled or imported again.
"""

import gc
import os
import signal
import socket
import stat
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from typing import NoReturn

from harness_gym.envs.core.failures import Outage
from harness_gym.envs.sandbox.daemon import kernel, processes

Prepare = Callable[[], Callable[[Connection], None]]
"""Runs in the server, and gives the function that each episode's process runs."""

_MOST_MESSAGE_BYTES = 100_000
_MOST_WAITS = 200
_FORK, _KILL_ORPHANS = b"!fork", b"!orphans"
_inherited: list[object] = []
_lock = threading.Lock()
_servers: dict[tuple[int, object], "ForkServer"] = {}


class ForkServer:
    """The envs of one agent share one, from `acquire` until the last `release`."""

    def __init__(self, prepare: Prepare) -> None:
        self.owner, self._prepare, self._users = os.getpid(), prepare, 0
        self._socket, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
        _wait_for_imports()
        with far, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self.pid = _fork(lambda: _serve(far, prepare))

    @classmethod
    def acquire(cls, prepare: Prepare) -> "ForkServer":
        with _lock:
            key = os.getpid(), prepare
            server = _servers[key] = _servers.get(key) or cls(prepare)
            server._users += 1
            return server

    def release(self) -> None:
        with _lock:
            self._users -= 1
            if self._users or self.owner != os.getpid():
                return
            del _servers[self.owner, self._prepare]
        with self._socket:
            self._socket.shutdown(socket.SHUT_RDWR)
        _kill_tree(self.pid)
        with suppress(ChildProcessError):
            os.waitpid(self.pid, 0)

    def start(self) -> tuple[int, Connection]:
        """A new process's id, and the connection to it."""
        near, far = socket.socketpair()
        connection = Connection(near.detach())
        try:
            with far:
                socket.send_fds(self._socket, [_FORK], [far.fileno()])
            return connection.recv(), connection
        except (OSError, EOFError) as error:
            connection.close()
            raise Outage(f"no process could be started for the agent: {error!r}") from None

    def preload(self, modules: Iterable[str]) -> None:
        """Frameworks import much only when they first run, and each episode would do it again."""
        if names := " ".join(modules).encode()[:_MOST_MESSAGE_BYTES]:
            with suppress(OSError):
                self._socket.send(names)

    def signal(self, pid: int, number: int) -> None:
        if self._has_child(pid):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill(self, pid: int) -> None:
        """With all that it has started. If it has crashed, the server has adopted those."""
        if self._has_child(pid):
            _kill_tree(pid)
        with suppress(OSError):
            self._socket.send(_KILL_ORPHANS)

    def _has_child(self, pid: int) -> bool:
        process = processes.look_up(pid)
        return process is not None and process.parent == self.pid


def _kill_tree(pid: int) -> None:
    with suppress(OSError):
        os.kill(pid, signal.SIGSTOP)
        _kill_descendants(pid)
        os.kill(pid, signal.SIGKILL)


def _wait_for_imports() -> None:
    """A module that another thread is importing would stay locked for good in the copy."""
    for _ in range(_MOST_WAITS):
        others = [top for who, top in sys._current_frames().items() if who != threading.get_ident()]
        files = (
            frame.f_code.co_filename for top in others for frame, _ in traceback.walk_stack(top)
        )
        if "<frozen importlib._bootstrap>" not in files:
            return
        time.sleep(0.05)


def _fork(work: Callable[[], None]) -> int:
    return os.fork() or _run_and_exit(work)


def _run_and_exit(work: Callable[[], None]) -> NoReturn:
    """Never returns into the parent's code, and leaves no process behind."""
    try:
        kernel.adopt_orphans()
        work()
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            # This raises if there are no children, which saves reading the process table.
            os.waitpid(-1, os.WNOHANG)
            _kill_descendants(os.getpid())
        finally:
            os._exit(0)


def _kill_descendants(ancestor: int) -> None:
    killed: set[int] = set()
    while found := {each.pid for each in processes.descendants(ancestor)} - killed:
        killed |= found
        for pid in found:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def _serve(requests: socket.socket, prepare: Prepare) -> None:
    # The parent's garbage is not ours to finalize, and pages that nothing touches stay shared.
    gc.freeze()
    os.setsid()
    _detach(keep=requests.fileno())
    play = prepare()
    episodes: set[int] = set()

    def run_episode(descriptor: int) -> None:
        requests.close()
        os.setpgid(0, 0)
        os.set_inheritable(descriptor, False)
        play(Connection(descriptor))

    while True:
        message, descriptors, *_ = socket.recv_fds(requests, _MOST_MESSAGE_BYTES, 1)
        with suppress(ChildProcessError):
            while ended := os.waitpid(-1, os.WNOHANG)[0]:
                episodes.discard(ended)
        if not message:
            return
        for descriptor in descriptors:
            with suppress(OSError):
                episodes.add(_fork(partial(run_episode, descriptor)))
            os.close(descriptor)
        if message == _KILL_ORPHANS:
            for child in processes.children_by_parent(processes.all_pids()).get(os.getpid(), ()):
                if child.pid not in episodes:
                    _kill_tree(child.pid)
        elif message != _FORK:
            for name in message.decode(errors="ignore").split():
                with suppress(Exception, SystemExit):
                    import_module(name)
            gc.freeze()


def _detach(keep: int) -> None:
    """Lets go of the parent's pipes, sockets and signals. What the agent prints goes to stderr."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {1, 2, keep, nothing}:
        with suppress(OSError):
            mode = os.fstat(descriptor).st_mode
            if descriptor == 0 or not (stat.S_ISREG(mode) or stat.S_ISCHR(mode)):
                os.dup2(nothing, descriptor, inheritable=descriptor == 0)
    os.dup2(2, 1)
    # The old ones are kept, since they would be flushed if they were freed.
    _inherited.extend((sys.stdout, sys.stderr))
    sys.stdout = sys.stderr = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
