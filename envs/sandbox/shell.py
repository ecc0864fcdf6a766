"""The policy's shell, which persists between commands and is replaced when it dies."""

import shlex
import time
from typing import Protocol

from harness_gym.envs.core.limits import Limits
from harness_gym.envs.sandbox.pipes import Capture
from harness_gym.envs.sandbox.program import STATUS_FD, Program, describe_stop
from harness_space import ToolResult

# Under `set -e`, a failure unwinds the functions, ends the command and spares the shell.
_ON_ERROR = (
    "{ __status=$?; [[ $- == *e* && $BASHPID == $$ ]] && "
    "{ [[ ${BASH_SOURCE-} ]] && return $__status; __failed=$__status; set +e; break 999; }; } 2>&-"
)
_OUTPUT_FD = STATUS_FD - 1
# Bash cannot go on after an unset variable under `set -u`, or a failed `${name:?}`. So as it
# exits, it hands its variables and functions to a new bash in the same process, on descriptor 91.
_ON_EXIT = (
    "{ if [[ $? == 1 && ( $- == *u* || $__line == *'${'*\\?*'}'* ) ]]; then set +eux; "
    "exec 91<<<$(compgen -v | while IFS= read -r __name; do case $__name in "
    "BASH*|*UID|PPID|SHELLOPTS|FUNCNAME|LINENO|_) ;; *) declare -p $__name;; esac; done; "
    "shopt -p; declare -f; set +o | while IFS= read -r __option; do "
    '[[ $__option == *pipefail ]] && echo "$__option"; done); '
    "echo $__prefix$__number 1 anew >&93; "
    f'exec -a bash "$BASH" -s <&92 >&93 {STATUS_FD}>&1 >&94 {_OUTPUT_FD}>&1 2>&1; '
    "fi; } 2>&-"
)
# Our descriptors are closed while a command runs, so `_ON_EXIT` needs spare ones. Bash saves a
# closed descriptor as 10, and a copy of that is likewise hidden from the programs that it starts.
_PREPARE = (
    "{ IFS= read -rd '' -u 91 __line; eval \"$__line\"; } 2>&-; \\builtin trap "
    f"{shlex.quote(_ON_EXIT)} EXIT; exec 91<&0; {{ exec 92<&10; }} 91<&-; exec 91<&-; "
    f"{{ exec 93>&10; }} {STATUS_FD}>&-; {{ exec 94>&10; }} {_OUTPUT_FD}>&-; "
)
# The command follows this line as counted bytes, so nothing in it needs quoting or can swallow
# what comes next. It gets neither our input nor our descriptors. The empty line resets bash's
# parser, which an unclosed quote in the previous command leaves confused.
_DRIVER = (
    "\n{prepare}{{ LC_ALL=C IFS= \\builtin read -rN {length} __line; __failed=; \\builtin set -E; "
    "__prefix={prefix} __number={number}; \\builtin trap {on_error} ERR; }} 2>&-; "
    f'for __once in 1; do \\builtin eval -- "$__line" </dev/null {STATUS_FD}>&- {_OUTPUT_FD}>&-; '
    "done; {{ __status=${{__failed:-$?}}; \\builtin set +eu; __piped=; "
    f"[[ -p /dev/fd/1 && ! /dev/fd/1 -ef /dev/fd/{_OUTPUT_FD} ]] && __piped=piped; "
    f"[[ -p /dev/fd/95 && ! /dev/fd/95 -ef /dev/fd/{_OUTPUT_FD} ]] && __piped=piped; "
    f"\\builtin echo {{prefix}}{{number}} $__status $__piped >&{STATUS_FD}; }}}} 95>&2 2>&-\n"
)
START = f"exec bash -s 2>&1 {_OUTPUT_FD}>&1"
_NEW_SHELL = "A new shell takes over, in the workspace; variables and background jobs are gone."
_NEW_SHELL_ONLY = "A new shell takes over, in the workspace; variables are gone, but daemons go on."
_TIMED_OUT = 124
_QUIET_SECONDS, _LONGEST_SETTLING = 0.25, 2.0


class ShellHost(Protocol):
    """Where a shell runs."""

    def start_shell(self) -> Program:
        """Runs the script `START` in the workspace."""

    def inward(self, text: str) -> str: ...

    def outward(self, text: str) -> str: ...

    def is_over_disk_limit(self) -> bool: ...

    def trim_disk(self) -> None: ...

    def require_room(self) -> None: ...


class Shell:
    """`keeps_jobs` says that the host ends a shell alone, unless it has passed a limit."""

    def __init__(self, host: ShellHost, limits: Limits, keeps_jobs: bool = False) -> None:
        self._host, self._limits, self._keeps_jobs = host, limits, keeps_jobs
        self.program: Program | None = None
        self._commands, self._is_new = 0, True

    def run(self, command: str, seconds: float | None = None) -> ToolResult:
        """Output and errors together, with a note at the end on anything that went wrong."""
        if "\0" in command:
            return ToolResult("[not run: it contains a NUL character]", 2)
        seconds = seconds or self._limits.command_seconds
        output = Capture(self._limits.output_chars, self._limits.flood_bytes)
        notes = []
        if self.program is not None and self.program.has_ended:
            account = self._bury(self.program, "ended", output, seconds)[1]
            notes.append(f"[before this call: {account}]")
        program = self._started()

        event, exit_code = self._send(program, command, output, seconds)
        if event == "status" and self._host.is_over_disk_limit():
            event = "disk"
        if event != "status":
            exit_code, account = self._bury(program, event, output, seconds)
            notes.append(f"[{account}]")
            if self._keeps_jobs:
                # At once, since limits are watched only while there is a shell.
                self._started()
        elif exit_code:
            notes.append(f"[exit code {exit_code}]")

        self._host.require_room()
        ending = "\n".join(notes)
        room = self._limits.output_chars - (len(ending) + 1 if notes else 0)
        text = output.text(room, self._host.outward)
        separator = "\n" if notes and text and not text.endswith("\n") else ""
        return ToolResult(text + separator + ending, exit_code)

    def run_python(self, code: str, seconds: float | None = None) -> ToolResult:
        """In a new interpreter, started by the shell so that both share a folder and variables."""
        return self.run(f"\\builtin command python3 - <<<{shlex.quote(code)}", seconds)

    def stop(self) -> None:
        """Returns once the shell and all that it started are gone."""
        program, self.program = self.program, None
        if program is not None:
            program.close()

    def _started(self) -> Program:
        if self.program is None:
            self.program, self._is_new = self._host.start_shell(), True
        return self.program

    def _send(
        self, program: Program, command: str, output: Capture, seconds: float
    ) -> tuple[str, int]:
        self._commands += 1
        body = self._host.inward(command).encode(errors="replace") + b"\n"
        driver = _DRIVER.format(
            prepare=_PREPARE * self._is_new,
            length=len(body),
            on_error=shlex.quote(_ON_ERROR),
            prefix=program.status_prefix,
            number=self._commands,
        )
        data, deadline = driver.encode() + body, time.monotonic() + seconds
        while True:
            event, line = program.exchange(data, deadline - time.monotonic(), output, None)
            number, code, remark, *_ = *line.split(b" "), b"", b""
            if event != "status":
                return event, 0
            if number == b"%d" % self._commands and code.isdigit():
                self._is_new = remark == b"anew"
                if remark == b"piped":
                    _await_quiet(program, output)
                program.drain(output, output)
                return event, int(code) % 256
            if time.monotonic() > deadline:
                return "timeout", 0
            data = b""

    def _bury(
        self, program: Program, event: str, output: Capture, seconds: float
    ) -> tuple[int, str]:
        try:
            exit_code, limit = program.stop()
            program.drain(output, output)
        finally:
            self.stop()
        cause = limit or event
        if cause == "ended":
            account = f"the shell ended with exit code {exit_code}."
        else:
            account = f"stopped: {describe_stop(cause, self._limits, seconds)}."
        if self._host.is_over_disk_limit():
            self._host.trim_disk()
            account += " The largest files were deleted to get back under the disk limit."
        successor = _NEW_SHELL_ONLY if self._keeps_jobs and not limit else _NEW_SHELL
        return _TIMED_OUT if cause == "timeout" else exit_code, f"{account} {successor}"


def _await_quiet(program: Program, output: Capture) -> None:
    """After `exec > >(tee log)`, output passes through a program that may lag behind the shell."""
    deadline, room = time.monotonic() + _LONGEST_SETTLING, None
    while room != output.room and time.monotonic() < deadline:
        room = output.room
        program.exchange(b"", _QUIET_SECONDS, output, None)
