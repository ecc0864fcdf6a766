"""A sandbox in a folder of this machine, whose programs the daemon confines."""

import os
import shlex
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from harness_gym.envs.sandbox import shell
from harness_gym.envs.sandbox.config import SandboxConfig
from harness_gym.envs.sandbox.copy_files import TaskFile, place
from harness_gym.envs.sandbox.daemon import disk
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.files import LocalFiles
from harness_gym.envs.sandbox.jail import Jail
from harness_gym.envs.sandbox.launcher import Lease
from harness_gym.envs.sandbox.layout import HOME, NOTES, WORKSPACE, Layout
from harness_gym.envs.sandbox.program import STATUS_FD, Completed, run_to_end
from harness_gym.envs.sandbox.shell import Shell


class Standby:
    """The waiting jail has namespaces of its own, so the policy cannot see or touch it."""

    def __init__(self, setting: SandboxConfig, layout: Layout) -> None:
        self._setting, self._layout = setting, layout
        self._jail: Jail | None = None

    def prepare(self) -> None:
        # Only a jail with namespaces is slow to start.
        if self._jail is None and self._layout.remaps:
            self._jail = self._setting.stand_by(self._layout)

    def start(self, script: str, variables: Mapping[str, str]) -> Jail:
        """Runs a script from the home folder: in the waiting jail, or failing that in a new one."""
        jail, self._jail = self._jail, None
        if jail is not None:
            exports = "".join(f"export {shlex.quote(f'{k}={v}')}; " for k, v in variables.items())
            with suppress(SandboxError):
                jail.activate(f"cd {HOME} || exit; {exports}{script}\0".encode())
                return jail
        return self._setting.start(self._layout, script, HOME, variables)

    def close(self) -> None:
        jail, self._jail = self._jail, None
        if jail is not None:
            jail.close()


class LocalSandbox:
    """At most one jail is at work at a time, so our own changes to its folders meet no race."""

    def __init__(self, setting: SandboxConfig) -> None:
        self.limits = setting.limits
        self.layout = Layout(setting.backend.remaps, setting.shims)
        self.standby = Standby(setting, self.layout)
        self.shell = Shell(_ShellHost(setting, self.layout, self.standby), self.limits)
        self.files = LocalFiles(self.layout, self.limits.disk_bytes)
        self._is_sealed = False
        # First, so that the daemon removes the folder at whatever moment we are killed.
        setting.lease.send("track", self.layout.folder)
        self._finalizer = weakref.finalize(
            self, _dispose, self.shell, self.standby, self.layout, setting.lease, os.getpid()
        )
        self.layout.create()

    def add_inputs(self, files: Iterable[TaskFile]) -> None:
        place(files, self.layout, WORKSPACE)
        if disk.usage(self.layout.root) > self.limits.disk_bytes:
            raise SandboxError("the task's input files are larger than limits.disk_bytes")

    def save_note(self, name: str, text: str) -> str:
        try:
            self.files.write(f"{NOTES}/{name}", text)
        except OSError:
            self.shell.stop()
            self.layout.repair()
            disk.remove(self.layout.real(NOTES))
            place([TaskFile(name, text.encode())], self.layout, NOTES)
        return f"the file {NOTES}/{name}"

    def seal(self) -> None:
        self.shell.stop()
        self.layout.keep_only_workspace()
        self._is_sealed = True

    def replace(self, name: str, files: Iterable[TaskFile]) -> None:
        disk.remove(self.layout.real(f"{WORKSPACE}/{name}"))
        self._remove_links_into(name)
        place(files, self.layout, f"{WORKSPACE}/{name}")

    def replace_file(self, file: TaskFile) -> None:
        disk.remove(self.layout.real(f"{WORKSPACE}/{file.path}"))
        place([file], self.layout, WORKSPACE)

    def put(self, folder: str, files: Iterable[TaskFile]) -> None:
        place(files, self.layout, folder)

    def stamps(self, paths: Sequence[str]) -> set[str]:
        lines = set()
        for path in paths:
            with suppress(OSError):
                now = os.lstat(self.layout.real(path))
                lines.add(f"{path}\tchanged\t{now.st_ino} {now.st_ctime_ns}")
                lines.add(f"{path}\twritten\t{now.st_size} {now.st_mtime_ns}")
        return lines

    def run(
        self, script: str, seconds: float, variables: Mapping[str, str] | None = None
    ) -> Completed:
        self.shell.stop()
        if not self._is_sealed:
            self.layout.repair()
        self._is_sealed = False
        jail = self.standby.start(f"exec </dev/null {STATUS_FD}>&-; {script}", variables or {})
        completed = run_to_end(jail, seconds, self.limits, self.layout.outward)
        if completed.cause != "disk":
            self.layout.require_room()
        return completed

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


class _ShellHost:
    def __init__(self, setting: SandboxConfig, layout: Layout, standby: Standby) -> None:
        self._setting, self._layout, self._standby = setting, layout, standby
        self.inward, self.outward = layout.inward, layout.outward
        self.require_room = layout.require_room

    def start_shell(self) -> Jail:
        self._layout.repair()
        self._standby.prepare()
        return self._setting.start(self._layout, shell.START, WORKSPACE, yields_to_grading=True)

    def is_over_disk_limit(self) -> bool:
        return disk.usage(self._layout.root) > self._setting.limits.disk_bytes

    def trim_disk(self) -> None:
        disk.trim(self._layout.root, self._setting.limits.disk_bytes)


def _dispose(shell: Shell, standby: Standby, layout: Layout, lease: Lease, owner: int) -> None:
    # A forked child has a copy of this object, but the sandbox is still its parent's.
    if os.getpid() == owner:
        shell.stop()
        standby.close()
        layout.remove()
        with suppress(SandboxError):
            lease.send("forget", layout.folder)
