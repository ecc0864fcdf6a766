"""One episode's sandbox: a workspace, the policy's shell, and a clean place to grade."""

import os
import time
import weakref
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass

from harness_gym.envs.sandbox.capture import Capture
from harness_gym.envs.sandbox.daemon import disk
from harness_gym.envs.sandbox.daemon.confine import STATUS_FD
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.files import Files
from harness_gym.envs.sandbox.launcher import Lease
from harness_gym.envs.sandbox.layout import NOTES, WORKSPACE, Layout
from harness_gym.envs.sandbox.placing import TaskFile, place
from harness_gym.envs.sandbox.setting import Setting
from harness_gym.envs.sandbox.shell import Shell
from harness_gym.envs.sandbox.stops import describe_stop

_KEPT_OF_CHECKER = 200_000


@dataclass(frozen=True)
class Completed:
    """`stopped` is empty, or says which limit ended the program."""

    stdout: str
    stderr: str
    exit_code: int
    stopped: str


class Sandbox:
    """At most one jail is at work at a time, so our own changes to its folders meet no race."""

    def __init__(self, setting: Setting) -> None:
        self.limits = setting.limits
        self.layout = Layout(setting.backend.remaps, setting.shims)
        self.shell = Shell(setting, self.layout)
        self.files = Files(self.layout, self.limits.disk_bytes)
        self.layout.create()
        self._finalizer = weakref.finalize(
            self, _dispose, self.shell, self.layout.folder, setting.lease, os.getpid()
        )
        setting.lease.send("track", self.layout.folder)

    def add_inputs(self, files: Iterable[TaskFile]) -> None:
        """Fills the workspace, before the policy's first call."""
        place(files, self.layout, WORKSPACE)
        if disk.usage(self.layout.root) > self.limits.disk_bytes:
            raise SandboxError("the task's input files are larger than limits.disk_bytes")

    def save_note(self, name: str, text: str) -> str:
        """Saves a side file outside the workspace, whatever the policy has done to its folder."""
        try:
            self.files.write(f"{NOTES}/{name}", text)
        except OSError:
            self.shell.stop()
            self.layout.repair()
            disk.remove(self.layout.real(NOTES))
            place([TaskFile(name, text.encode())], self.layout, NOTES)
        return f"the file {NOTES}/{name}"

    def seal(self) -> None:
        """Ends the policy's processes, and removes all it made outside the workspace."""
        self.shell.stop()
        self.layout.keep_only_workspace()

    def replace(self, name: str, files: Iterable[TaskFile]) -> None:
        """After `seal`: puts a folder of ours in the workspace, in place of any of that name."""
        disk.remove(self.layout.real(f"{WORKSPACE}/{name}"))
        self._remove_links_into(name)
        place(files, self.layout, f"{WORKSPACE}/{name}")

    def run(
        self, script: str, seconds: float, variables: Mapping[str, str] | None = None
    ) -> Completed:
        """Runs a bash script of ours in a new jail, from the home folder. It ends the shell."""
        self.shell.stop()
        self.layout.repair()
        out, errors = (Capture(_KEPT_OF_CHECKER, self.limits.flood_bytes) for _ in range(2))
        script = f"exec </dev/null {STATUS_FD}>&-; {script}"
        with closing(self.shell.standby.start(script, variables or {})) as jail:
            event, deadline = "status", time.monotonic() + seconds
            # Under bubblewrap, a program can reopen the status pipe through /proc.
            while event == "status" and time.monotonic() < deadline:
                event, _ = jail.exchange(b"", deadline - time.monotonic(), out, errors)
            exit_code, limit = jail.stop()
            jail.drain(out, errors)
        if limit != "disk":
            self.layout.require_room()
        cause = limit or {"ended": "", "status": "timeout"}.get(event, event)
        stdout, stderr = (c.text(_KEPT_OF_CHECKER, self.layout.outward) for c in (out, errors))
        stopped = cause and describe_stop(cause, self.limits, seconds)
        return Completed(stdout, stderr, exit_code, stopped)

    def close(self) -> None:
        self._finalizer()

    def _remove_links_into(self, name: str) -> None:
        """A link left dangling towards a checker's folder would pass its answers off as work."""

        def visit(path: str, status: os.stat_result | None) -> None:
            with suppress(OSError):
                target = os.readlink(path)
                if name in target.split("/") and not os.path.exists(path):
                    parent = os.path.dirname(path)
                    os.chmod(parent, os.lstat(parent).st_mode | 0o700)
                    os.unlink(path)

        disk.walk(self.layout.real(WORKSPACE), visit)


def _dispose(shell: Shell, folder: str, lease: Lease, owner: int) -> None:
    # A forked child has a copy of this object, but the sandbox is still its parent's.
    if os.getpid() == owner:
        shell.stop()
        shell.standby.close()
        disk.remove(folder)
        with suppress(SandboxError):
            lease.send("forget", folder)
