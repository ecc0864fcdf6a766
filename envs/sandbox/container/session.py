"""A bash in a container, as seen through the pipes of the engine's command."""

import os
import secrets
import subprocess
import time
from collections.abc import Collection

from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.pipes import CHUNK, Capture, Pipes
from harness_gym.envs.sandbox.program import STATUS_FD

_START_SECONDS, _END_SECONDS = 300.0, 60.0
_LONGEST_STATUS = 64


class Session(Pipes):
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
        self._stdout, self._stderr = self._pipes[1].fileno(), self._pipes[2].fileno()
        super().__init__(self._client.stdin, (self._stdout, self._stderr))
        for each in self._pipes:
            os.set_blocking(each.fileno(), False)

    def begin(self, setup: str, script: str) -> None:
        """Returns once `setup` has succeeded. `script` goes on from there."""
        ready = f"exec {STATUS_FD}>&1; echo {self.status_prefix}$$"
        data = f"{{ {setup}\n}} || exit; {ready}; {script}\n".encode(errors="replace")
        pid = self._await_start(data, _START_SECONDS, Capture(1000, CHUNK))
        self.pid = int(pid) if pid.isdigit() else 0

    @property
    def has_ended(self) -> bool:
        return self._client.poll() is not None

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
        self._stdin.close()
        deadline, rest = time.monotonic() + _END_SECONDS, Capture(4 * CHUNK, 2**62)
        # The command cannot end while it has output to pass on, which a flood leaves plenty of.
        while not self._is_finished and (seconds := deadline - time.monotonic()) > 0:
            self.exchange(b"", seconds, rest, rest)
        self._unread = rest.data + self._unread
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
        self._is_finished = True
        for pipe in self._pipes:
            pipe.close()

    def _watched(self, out: Capture | None, errors: Capture | None) -> set[int]:
        return {self._stdout, self._stderr} if errors else {self._stdout}

    def _receive(self, ready: Collection[int], out: Capture | None, errors: Capture | None) -> None:
        self._unread += self._read(self._stdout)
        self._is_finished = self._stdout not in self._open
        if errors:
            errors.add(self._read(self._stderr))

    def _take_status(self, out: Capture | None) -> bytes | None:
        """Passes on the output before the next status line, and holds back what may begin one."""
        out = out or Capture(0, 0)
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
