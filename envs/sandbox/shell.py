"""The policy's shell, which persists between commands and is replaced when it dies."""

import shlex
import time

from harness_gym.envs.sandbox.capture import Capture
from harness_gym.envs.sandbox.daemon import disk
from harness_gym.envs.sandbox.daemon.confine import STATUS_FD
from harness_gym.envs.sandbox.jail import Jail
from harness_gym.envs.sandbox.layout import WORKSPACE, Layout
from harness_gym.envs.sandbox.setting import Setting
from harness_gym.envs.sandbox.standby import Standby
from harness_gym.envs.sandbox.stops import describe_stop
from harness_space import ToolResult

# The command follows this line as counted bytes, so nothing in it needs quoting or can swallow
# what comes next. It gets neither our input nor our status descriptor. The empty line resets
# bash's parser, which an unclosed quote in the previous command leaves confused.
_DRIVER = (
    "\n{{ LC_ALL=C IFS= \\builtin read -rN {length} __line; }} 2>&-; "
    f'\\builtin eval -- "$__line" </dev/null {STATUS_FD}>&-; '
    f"{{{{ \\builtin echo {{number}} $? >&{STATUS_FD}; }}}} 2>&-\n"
)
_NEW_SHELL = "A new shell takes over, in the workspace; variables and background jobs are gone."
_TIMED_OUT = 124


class Shell:
    def __init__(self, setting: Setting, layout: Layout) -> None:
        self._setting, self._layout, self._limits = setting, layout, setting.limits
        self._jail: Jail | None = None
        self._commands = 0
        self.standby = Standby(setting, layout)

    def run(self, command: str) -> ToolResult:
        """Output and errors together, with a note at the end on anything that went wrong."""
        if "\0" in command:
            return ToolResult("[not run: it contains a NUL character]", 2)
        output = Capture(self._limits.output_chars, self._limits.flood_bytes)
        notes = []
        if self._jail is not None and self._jail.has_ended:
            notes.append(f"[before this call: {self._bury(self._jail, 'ended', output)[1]}]")
        if self._jail is None:
            self._layout.repair()
            self.standby.prepare()
            self._jail = self._setting.start(self._layout, "exec bash -s 2>&1", WORKSPACE)

        event, exit_code = self._send(self._jail, command, output)
        if event == "status" and disk.usage(self._layout.root) > self._limits.disk_bytes:
            event = "disk"
        if event != "status":
            exit_code, account = self._bury(self._jail, event, output)
            notes.append(f"[{account}]")
        elif exit_code:
            notes.append(f"[exit code {exit_code}]")

        self._layout.require_room()
        ending = "\n".join(notes)
        room = self._limits.output_chars - (len(ending) + 1 if notes else 0)
        text = output.text(room, self._layout.outward)
        separator = "\n" if notes and text and not text.endswith("\n") else ""
        return ToolResult(text + separator + ending, exit_code)

    def run_python(self, code: str) -> ToolResult:
        """In a new interpreter, started by the shell so that both share a folder and variables."""
        return self.run(f"\\builtin command python3 - <<<{shlex.quote(code)}")

    def stop(self) -> None:
        """Returns once the shell and all that it started are gone."""
        jail, self._jail = self._jail, None
        if jail is not None:
            jail.close()

    def _send(self, jail: Jail, command: str, output: Capture) -> tuple[str, int]:
        self._commands += 1
        body = self._layout.inward(command).encode(errors="replace") + b"\n"
        data = _DRIVER.format(length=len(body), number=self._commands).encode() + body
        deadline = time.monotonic() + self._limits.command_seconds
        while True:
            event, line = jail.exchange(data, deadline - time.monotonic(), output, None)
            number, _, code = line.partition(b" ")
            if event != "status":
                return event, 0
            if number == b"%d" % self._commands and code.isdigit():
                jail.drain(output, output)
                return event, int(code) % 256
            if time.monotonic() > deadline:
                return "timeout", 0
            data = b""

    def _bury(self, jail: Jail, event: str, output: Capture) -> tuple[int, str]:
        try:
            exit_code, limit = jail.stop()
            jail.drain(output, output)
        finally:
            self.stop()
        cause = limit or event
        if cause == "ended":
            account = f"the shell ended with exit code {exit_code}."
        else:
            account = (
                f"stopped: {describe_stop(cause, self._limits, self._limits.command_seconds)}."
            )
        if disk.usage(self._layout.root) > self._limits.disk_bytes:
            disk.trim(self._layout.root, self._limits.disk_bytes)
            account += " The largest files were deleted to get back under the disk limit."
        return _TIMED_OUT if cause == "timeout" else exit_code, f"{account} {_NEW_SHELL}"
