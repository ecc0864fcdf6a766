"""A confined tree of processes, as seen from our side of its pipes."""

import fcntl
import io
import marshal
import os
import select
import socket
import time
from contextlib import ExitStack, suppress

from harness_gym.envs.sandbox.capture import Capture
from harness_gym.envs.sandbox.daemon.plan import JailPlan
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.launcher import Lease

_START_SECONDS = _STOP_SECONDS = 120.0
_CHUNK = 1 << 16


class Jail:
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
            self._stdin, self._stdout, self._stderr, self._status = (near for near, _ in pipes)
            lease.send("start", plan, [far_control.fileno(), *(far for _, far in pipes)])
            self._resources = ours.pop_all()
        if not plan["on_standby"]:
            self._await_ready(b"")

    def activate(self, data: bytes) -> None:
        """For a jail on standby, whose program reads `data` before it says that it is ready."""
        with suppress(OSError):
            self._control.send(b".", socket.MSG_NOSIGNAL)
        self._await_ready(data)

    @property
    def has_ended(self) -> bool:
        poller = select.poll()
        poller.register(self._control, select.POLLIN)
        return bool(poller.poll(0))

    def exchange(
        self, data: bytes, seconds: float, out: Capture | None, errors: Capture | None
    ) -> tuple[str, bytes]:
        deadline = time.monotonic() + seconds
        sinks = self._sinks(out, errors)
        poller = select.poll()
        for descriptor in (*sinks, self._status.fileno(), self._control.fileno()):
            poller.register(descriptor, select.POLLIN)
        unsent = memoryview(data)
        if unsent:
            poller.register(self._stdin, select.POLLOUT)
        while b"\n" not in self._status_text:
            wait = deadline - time.monotonic()
            # Polling even when late: this thread may have been kept waiting by others.
            ready = dict(poller.poll(min(max(wait, 0), 3600) * 1000))
            for descriptor, sink in sinks.items():
                if descriptor in ready and not _read_into(descriptor, sink):
                    poller.unregister(descriptor)
                if sink.room <= 0:
                    return "flood", b""
            if self._stdin.fileno() in ready and not (unsent := self._send(unsent)):
                poller.unregister(self._stdin)
            if self._status.fileno() in ready:
                chunk = os.read(self._status.fileno(), 256)
                self._status_text = self._status_text[-256:] + chunk
                if not chunk:
                    poller.unregister(self._status)
            elif self._control.fileno() in ready:
                return "ended", b""
            if wait <= 0 and b"\n" not in self._status_text:
                return "ended" if self.has_ended else "timeout", b""
        line, _, self._status_text = self._status_text.partition(b"\n")
        return "status", line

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

    def _await_ready(self, data: bytes) -> None:
        try:
            if self.exchange(data, _START_SECONDS, None, None)[0] != "status":
                complaint = Capture(1000, _CHUNK)
                self.drain(complaint, complaint)
                cause = complaint.text(1000, str.strip) or "it gave no reason"
                raise SandboxError(f"the sandbox did not start: {cause}")
        except BaseException:
            self.close()
            raise

    def _sinks(self, out: Capture | None, errors: Capture | None) -> dict[int, Capture]:
        pairs = ((self._stdout, out), (self._stderr, errors))
        return {pipe.fileno(): sink for pipe, sink in pairs if sink is not None}

    def _send(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[self._stdin.write(unsent[:_CHUNK]) or 0 :]
        except BrokenPipeError:
            return unsent[:0]


def _read_into(descriptor: int, sink: Capture) -> bool:
    data = os.read(descriptor, max(1, min(_CHUNK, sink.room)))
    sink.add(data)
    return bool(data)


def _pipe(we_write: bool, ours: ExitStack, theirs: ExitStack) -> tuple[io.FileIO, int]:
    reader, writer = os.pipe()
    near, far = (writer, reader) if we_write else (reader, writer)
    theirs.callback(os.close, far)
    os.set_blocking(near, False)
    return ours.enter_context(io.FileIO(near, "w" if we_write else "r")), far
