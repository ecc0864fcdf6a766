"""A bash in a container, as seen through the pipes of the engine's command."""

import os
import secrets
import selectors
import subprocess
import time
from contextlib import suppress

from harness_gym.envs.sandbox.capture import Capture
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.program import STATUS_FD

_START_SECONDS, _END_SECONDS = 300.0, 60.0
_CHUNK = 1 << 16
_LONGEST_STATUS = 64


class Session:
    """An engine carries only two streams, in no common order, so status lines go in the output.

    The command must run `bash -s`, and be sent `begin` first.
    """

    def __init__(self, argv: list[str]) -> None:
        secret = secrets.token_hex(8)
        self.status_prefix, self._mark = f"$'\\036'{secret}", f"\x1e{secret}".encode()
        self._unread = b""
        pipe = subprocess.PIPE
        try:
            # In a session of its own, it outlives a Ctrl-C and has the container removed.
            self._client = subprocess.Popen(
                argv, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            raise SandboxError(f"{argv[0]} cannot be started: {error}") from error
        assert self._client.stdin and self._client.stdout and self._client.stderr
        self._pipes = self._client.stdin, self._client.stdout, self._client.stderr
        self._stdin, self._stdout, self._stderr = (each.fileno() for each in self._pipes)
        self._open = {self._stdout, self._stderr}
        for descriptor in (self._stdin, *self._open):
            os.set_blocking(descriptor, False)

    def begin(self, setup: str, script: str) -> None:
        """Returns once `setup` has succeeded. `script` goes on from there."""
        ready = f"exec {STATUS_FD}>&1; echo {self.status_prefix}ready"
        line = f"{{ {setup}\n}} || exit; {ready}; {script}\n"
        said = Capture(1000, _CHUNK)
        try:
            data = line.encode(errors="replace")
            if self.exchange(data, _START_SECONDS, said, None)[0] != "status":
                self.drain(said, said)
                cause = said.text(1000, str.strip) or "it gave no reason"
                raise SandboxError(f"the container did not start a shell: {cause}")
        except BaseException:
            self.close()
            raise

    @property
    def has_ended(self) -> bool:
        return self._client.poll() is not None

    def exchange(
        self, data: bytes, seconds: float, out: Capture | None, errors: Capture | None
    ) -> tuple[str, bytes]:
        deadline, unsent = time.monotonic() + seconds, memoryview(data)
        out = out or Capture(0, 2**62)
        is_late = False
        while (line := self._take_status(out)) is None:
            if min(out.room, (errors or out).room) <= 0:
                return "flood", b""
            if self._stdout not in self._open:
                return "ended", b""
            if is_late:
                return "timeout", b""
            # Reading even when late: this thread may have been kept waiting by others.
            wait = deadline - time.monotonic()
            is_late = wait <= 0
            with selectors.PollSelector() as selector:
                for descriptor in self._open if errors else {self._stdout}:
                    selector.register(descriptor, selectors.EVENT_READ)
                if unsent:
                    selector.register(self._stdin, selectors.EVENT_WRITE)
                ready = {key.fd for key, _ in selector.select(min(max(wait, 0), 3600))}
            if self._stdin in ready:
                unsent = self._send(unsent)
            self._unread += self._read(self._stdout)
            if errors:
                errors.add(self._read(self._stderr))
        return "status", line

    def drain(self, out: Capture, errors: Capture) -> None:
        for _ in range(16):
            output, complaint = self._read(self._stdout), self._read(self._stderr)
            self._unread += output
            errors.add(complaint)
            while self._take_status(out) is not None:
                pass
            if not output and not complaint:
                return

    def wait(self) -> int:
        """Ends its input, and gives the exit code."""
        self._pipes[0].close()
        deadline = time.monotonic() + _END_SECONDS
        # The command cannot end while it has output to pass on, which a flood leaves plenty of.
        with selectors.PollSelector() as selector:
            for descriptor in self._open:
                selector.register(descriptor, selectors.EVENT_READ)
            while self._stdout in self._open and time.monotonic() < deadline:
                for key, _ in selector.select(1):
                    data = self._read(key.fd)
                    self._unread += data if len(self._unread) < 16 * _CHUNK else b""
                    if key.fd not in self._open:
                        selector.unregister(key.fd)
        try:
            return self._client.wait(max(deadline - time.monotonic(), 1))
        except subprocess.TimeoutExpired:
            self._client.kill()
            return self._client.wait()

    def close(self) -> None:
        self.wait()
        self.forget()

    def abandon(self) -> None:
        """Does not wait for the bash, which may be stuck, and is ended by other means."""
        self.forget()
        self._client.kill()
        self._client.wait()

    def forget(self) -> None:
        """Closes this process's ends of the pipes, and no more."""
        self._open.clear()
        for pipe in self._pipes:
            pipe.close()

    def _take_status(self, out: Capture) -> bytes | None:
        """Passes on the output before the next status line, and holds back what may begin one."""
        before, mark, after = self._unread.partition(self._mark)
        line, newline, rest = after.partition(b"\n")
        if newline or len(line) > _LONGEST_STATUS:
            out.add(before)
            self._unread = rest
            return line
        start = len(before) if mark else before.rfind(self._mark[:1])
        if start < 0 or not (mark or self._mark.startswith(before[start:])):
            start = len(before)
        out.add(self._unread[:start])
        self._unread = self._unread[start:]
        return None

    def _read(self, descriptor: int) -> bytes:
        with suppress(BlockingIOError):
            if descriptor in self._open and (data := os.read(descriptor, _CHUNK)):
                return data
            self._open.discard(descriptor)
        return b""

    def _send(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[self._pipes[0].write(unsent[:_CHUNK]) or 0 :]
        except BrokenPipeError:
            return unsent[:0]
