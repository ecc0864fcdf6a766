"""A shell that persists in a sandbox which offers only one-off commands, as Harbor's do."""

import base64
import secrets
import shlex
import time
from collections.abc import Callable

from harness_gym.envs.harbor.workdir import Workdir
from harness_gym.envs.sandbox import shell
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.pipes import Capture
from harness_gym.envs.sandbox.program import STATUS_FD

Exec = Callable[[str], tuple[int, str]]
"""Runs a short bash script in the task's folder, and gives its exit code and its output."""

# A script travels as one argument of a command, which Linux bounds at 128 KiB.
_PIECE = 60_000
_LONGEST_WAIT, _END_BYTES = 20, 2**19

# Its input is a pipe that it also holds open for writing, so that it never meets the end.
_START = f"""
mkdir -p {{folder}} && mkfifo {{folder}}/in && : >{{folder}}/out >{{folder}}/status || exit
set -m
( ({shell.START}); echo "ended $?" >&{STATUS_FD} ) \\
    0<>{{folder}}/in >>{{folder}}/out 2>&1 {STATUS_FD}>>{{folder}}/status &
echo $!"""
_WAIT = """
cd {folder} || {{ echo ended 1; echo 0; exit; }}
{send}
end=$((SECONDS + {seconds})); pause=0.01
while mapfile -t lines <status; ((${{#lines[@]}} <= {seen} && SECONDS < end)); do
    (($(wc -c <out) > {offset} + {room})) && break
    kill -0 {pid} 2>&- || {{ echo ended 137 >>status; continue; }}
    sleep $pause; ((++turns > 20)) && pause=0.1
done
echo "${{lines[{seen}]}}"
new=$(($(wc -c <out) - {offset})); echo $((new < 0 ? 0 : new))
part() {{ tail -c +$(({offset} + $1 + 1)) out | head -c $2 | base64 | tr -d '\\n'; echo; }}
if ((new > 2 * {ends})); then part 0 {ends}; part $((new - {ends})) {ends}
elif ((new > 0)); then part 0 $new; fi"""


class RemoteHost:
    """The sandbox's provider holds the limits on memory, processes and disk."""

    def __init__(self, execute: Exec, workdir: Workdir) -> None:
        self._execute, self.inward = execute, workdir.inward

    def execute(self, script: str) -> tuple[int, str]:
        """A script of any length, with its errors in its output."""
        encoded = base64.b64encode(script.encode(errors="surrogateescape")).decode()
        if len(encoded) <= _PIECE:
            return self._execute(
                f"printf %s {encoded} | base64 -d | bash -c 'eval \"$(cat)\"' 2>&1"
            )
        file = f"/tmp/.harness-gym-{secrets.token_hex(8)}"
        for start in range(0, len(encoded), _PIECE):
            self._execute(f"printf %s {encoded[start : start + _PIECE]} | base64 -d >>{file}")
        return self._execute(f"bash {file} 2>&1; code=$?; rm -f {file}; exit $code")

    def start_shell(self) -> "RemoteShell":
        return RemoteShell(self.execute)

    def outward(self, text: str) -> str:
        return text

    def is_over_disk_limit(self) -> bool:
        return False

    def trim_disk(self) -> None:
        pass

    def require_room(self) -> None:
        pass


class RemoteShell:
    status_prefix, has_ended = "", False

    def __init__(self, execute: Exec) -> None:
        self._execute = execute
        self._folder = f"/tmp/.harness-gym-{secrets.token_hex(8)}"
        code, said = execute(_START.format(folder=self._folder))
        if code or not said.strip().isdigit():
            raise SandboxError(f"the sandbox did not start a shell: {said.strip()[-500:]}")
        self._pid, self._offset, self._lines_seen, self._exit_code = int(said), 0, 0, 137

    def exchange(
        self, data: bytes, seconds: float, out: Capture | None, errors: Capture | None
    ) -> tuple[str, bytes]:
        deadline, out = time.monotonic() + seconds, out or Capture(0, 2**62)
        while True:
            wait = min(max(round(deadline - time.monotonic()), 1), _LONGEST_WAIT)
            line, data = self._collect(data, wait, out), b""
            self._lines_seen += bool(line)
            if line.startswith("ended "):
                self._exit_code = int(line[6:]) if line[6:].isdigit() else 1
                return "ended", b""
            if line:
                return "status", line.encode()
            if out.room <= 0:
                return "flood", b""
            if time.monotonic() >= deadline:
                return "timeout", b""

    def drain(self, out: Capture, errors: Capture) -> None:
        """Each status line has come with all the output before it."""

    def stop(self) -> tuple[int, str]:
        if self._pid:
            self._execute(f"kill -9 -- -{self._pid}; rm -rf {self._folder}")
            self._pid = 0
        return self._exit_code, ""

    def close(self) -> None:
        self.stop()

    def _collect(self, data: bytes, seconds: int, out: Capture) -> str:
        text = shlex.quote(data.decode(errors="surrogateescape"))
        script = _WAIT.format(
            folder=self._folder,
            # In the background, since a shell that is stuck reads nothing.
            send=f"printf %s {text} 1<>in 2>&- <&- &" if data else "",
            seconds=seconds,
            seen=self._lines_seen,
            offset=self._offset,
            room=out.room,
            pid=self._pid,
            ends=_END_BYTES,
        )
        said = self._execute(script)[1]
        try:
            line, count, *parts = [*said.splitlines(), ""]
            first, *rest = map(base64.b64decode, parts)
            new = int(count)
        except ValueError:
            raise SandboxError(f"the sandbox gave no answer from the shell: {said[:500]}") from None
        self._offset += new
        out.add(first)
        out.skip(new - len(first) - sum(map(len, rest)))
        out.add(b"".join(rest))
        return line
