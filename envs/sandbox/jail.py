"""A confined tree of processes, as seen from our side of its pipes."""

import fcntl
import io
import marshal
import os
import select
import socket
from collections.abc import Collection
from contextlib import ExitStack, suppress

from harness_gym.envs.sandbox.daemon.plan import JailPlan
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.launcher import Lease
from harness_gym.envs.sandbox.pipes import CHUNK, Capture, Pipes

_START_SECONDS = _STOP_SECONDS = 120.0


class Jail(Pipes):
    """The program must first write the line `ready` to its status descriptor.

    That tells a sandbox that failed to start, which is our fault, from a program that failed.
    """

    status_prefix = ""

    def __init__(self, lease: Lease, plan: JailPlan) -> None:
        self._status_text = b""
        self._report: tuple[int, str] | None = None
        with ExitStack() as theirs, ExitStack() as ours:
            self._control, far_control = socket.socketpair(type=socket.SOCK_SEQPACKET)
            ours.enter_context(self._control)
            theirs.enter_context(far_control)
            pipes = [_pipe(we_write, ours, theirs) for we_write in (True, False, False, False)]
            stdin, *readable = (near for near, _ in pipes)
            lease.send("start", plan, [far_control.fileno(), *(far for _, far in pipes)])
            self._resources = ours.pop_all()
        self._stdout, self._stderr, self._status = (pipe.fileno() for pipe in readable)
        super().__init__(stdin, (self._stdout, self._stderr, self._status, self._control.fileno()))
        if not plan["on_standby"]:
            self._await_start(b"", _START_SECONDS, None)

    def activate(self, data: bytes) -> None:
        """For a jail on standby, whose program reads `data` before it says that it is ready."""
        with suppress(OSError):
            self._control.send(b".", socket.MSG_NOSIGNAL)
        self._await_start(data, _START_SECONDS, None)

    @property
    def has_ended(self) -> bool:
        poller = select.poll()
        poller.register(self._control, select.POLLIN)
        return bool(poller.poll(0))

    def drain(self, out: Capture, errors: Capture) -> None:
        for descriptor, sink in self._sinks(out, errors).items():
            with suppress(BlockingIOError):
                capacity = fcntl.fcntl(descriptor, fcntl.F_GETPIPE_SZ)
                sink.add(os.read(descriptor, max(0, min(capacity, sink.room))))

    def stop(self) -> tuple[int, str]:
        if self._report is None:
            self._control.settimeout(_STOP_SECONDS)
            try:
                self._control.shutdown(socket.SHUT_WR)
                self._report = marshal.loads(self._receive_report())
            except (OSError, EOFError) as error:
                raise SandboxError("the sandbox's supervisor has gone") from error
        exit_code, stopped = self._report
        if stopped == "shutdown":
            raise SandboxError("the sandbox was shut down from outside")
        return exit_code, "" if stopped == "asked" else stopped

    def close(self) -> None:
        with self._resources, suppress(SandboxError):
            self.stop()

    def _receive_report(self) -> bytes:
        try:
            return self._control.recv(256)
        except ConnectionResetError:
            # A quick program can end before its supervisor has read `activate`'s message. The
            # kernel then reports a reset once, and the report is still there behind it.
            return self._control.recv(256)

    def _watched(self, out: Capture | None, errors: Capture | None) -> set[int]:
        return {*self._sinks(out, errors), self._status, self._control.fileno()}

    def _receive(self, ready: Collection[int], out: Capture | None, errors: Capture | None) -> None:
        for descriptor, sink in self._sinks(out, errors).items():
            if descriptor in ready:
                sink.add(self._read(descriptor, max(1, min(CHUNK, sink.room))))
        if self._status in ready:
            self._status_text = self._status_text[-256:] + self._read(self._status, 256)
        elif self._control.fileno() in ready:
            self._is_finished = True

    def _take_status(self, out: Capture | None) -> bytes | None:
        if b"\n" not in self._status_text:
            return None
        line, _, self._status_text = self._status_text.partition(b"\n")
        return line

    def _sinks(self, out: Capture | None, errors: Capture | None) -> dict[int, Capture]:
        pairs = ((self._stdout, out), (self._stderr, errors))
        return {descriptor: sink for descriptor, sink in pairs if sink is not None}


def _pipe(we_write: bool, ours: ExitStack, theirs: ExitStack) -> tuple[io.FileIO, int]:
    reader, writer = os.pipe()
    near, far = (writer, reader) if we_write else (reader, writer)
    theirs.callback(os.close, far)
    os.set_blocking(near, False)
    return ours.enter_context(io.FileIO(near, "w" if we_write else "r")), far
