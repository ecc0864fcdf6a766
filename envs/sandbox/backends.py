"""The ways to confine a program. Each turns a plan with no confinement into one with its own."""

import os
import re
import shutil
import tempfile
from glob import glob
from typing import Protocol

from harness_gym.envs.sandbox.daemon import disk, kernel, landlock, seccomp
from harness_gym.envs.sandbox.daemon.confine import FIRST_DATA_FD
from harness_gym.envs.sandbox.daemon.plan import JailPlan
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.layout import HOME, ROOT, TEMP, Layout
from harness_gym.envs.sandbox.view import View

_ETC = {
    "/etc/passwd": f"root:x:0:0:root:{HOME}:/bin/bash\n",
    "/etc/group": "root:x:0:\n",
    "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
}
# Landlock cannot hide that a file exists, and programs that find one of these expect to read it.
_READABLE_IN_PLACE = (
    *("/etc/passwd", "/etc/group", "/etc/*[-_]release", "/etc/*[-_]version", "/etc/python3*"),
    *("/etc/ssl/certs", "/etc/timezone", "/proc/cpuinfo", "/proc/meminfo"),
)


class Backend(Protocol):
    name: str
    summary: str
    remaps: bool
    """Whether programs see the sandbox's fixed paths."""
    caps_processes: bool
    """Whether the kernel's per-user process limit applies to one jail alone."""

    def confine(self, plan: JailPlan, layout: Layout) -> JailPlan: ...


class Bubblewrap:
    name, remaps = "bubblewrap", True
    summary = "Each jail has its own mounts, processes, IPC and loopback network."

    def __init__(self, view: View) -> None:
        _require_known_machine()
        program = shutil.which("bwrap")
        if program is None:
            raise SandboxError("bwrap is not on PATH")
        self._as_root = os.geteuid() == 0
        # Root is exempt from the limit, and before Linux 5.14 it counts all the user's processes.
        release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
        self.caps_processes = not self._as_root and release >= (5, 14)
        self._start = [program, "--unshare-all", "--die-with-parent", "--hostname", "sandbox"]
        if self._as_root:
            self._start += ["--cap-drop", "ALL"]
        else:
            self._start += ["--unshare-user", "--uid", "0", "--gid", "0"]
        self._view = view
        self._mounts = [word for path in view.visible for word in ("--ro-bind-try", path, path)]
        for link, target in view.links.items():
            self._mounts += ["--symlink", target, link]
        for path in view.hidden:
            if os.path.isdir(path):
                self._mounts += ["--tmpfs", path, "--remount-ro", path]
            else:
                self._mounts += ["--ro-bind", "/dev/null", path]
        for descriptor, path in enumerate(_ETC, FIRST_DATA_FD + 1):
            self._mounts += ["--file", str(descriptor), path]

    def confine(self, plan: JailPlan, layout: Layout) -> JailPlan:
        temp = layout.real(TEMP)
        if plan["on_standby"]:
            # The policy is still at work in its own, which is replaced before grading.
            temp, plan = f"{layout.folder}/standby", {**plan, "root": layout.folder}
            disk.remove(temp)
            os.mkdir(temp)
        self._clear_mount_points(temp)
        argv = [
            *self._start,
            *("--dev", "/dev", "--proc", "/proc"),
            *("--bind", layout.root, ROOT, "--bind", temp, "/tmp", "--bind", temp, "/dev/shm"),
            *self._mounts,
            # Left writable, these would be memory that no limit counts.
            *("--remount-ro", "/dev", "--remount-ro", "/proc", "--remount-ro", "/"),
            *("--seccomp", str(FIRST_DATA_FD), "--chdir", plan["cwd"], "--", *plan["argv"]),
        ]
        data = [seccomp.namespace_filter(), *(text.encode() for text in _ETC.values())]
        return {**plan, "argv": argv, "cwd": "/", "data": data, "freeze_devices": self._as_root}

    def _clear_mount_points(self, temp: str) -> None:
        """An interpreter under /tmp is mounted in the policy's /tmp, which it may have spoilt."""
        for path in (*self._view.visible, *self._view.links):
            for top in ("/tmp/", "/dev/shm/"):
                if path.startswith(top):
                    disk.remove(os.path.join(temp, path.removeprefix(top).split("/")[0]))


class Landlock:
    name, remaps, caps_processes = "landlock", False, False
    summary = (
        "With seccomp. Jails have no sockets, /proc or /tmp, and paths are translated as text: a "
        f'program that puts {ROOT} together from parts, as in Path("/root") / ".openclaw", fails '
        "here and works under bubblewrap."
    )

    def __init__(self, view: View) -> None:
        _require_known_machine()
        _require_plain_temp_folder()
        self.abi = landlock.abi_version()
        if not self.abi:
            raise SandboxError("the kernel does not offer it, or a container's profile blocks it")
        readable, self._listable = view.without_holes()
        self._readable = readable + [path for each in _READABLE_IN_PLACE for path in glob(each)]

    def confine(self, plan: JailPlan, layout: Layout) -> JailPlan:
        return {
            **plan,
            "landlock_abi": self.abi,
            "readable": self._readable,
            "listable": self._listable,
        }


class Unconfined:
    name, remaps, caps_processes = "none", False, False
    summary = "There is no isolation at all: policy code can do whatever you can."

    def __init__(self, view: View) -> None:
        _require_plain_temp_folder()

    def confine(self, plan: JailPlan, layout: Layout) -> JailPlan:
        return plan


def _require_known_machine() -> None:
    if kernel.MACHINE not in kernel.MACHINES:
        raise SandboxError(f"it is built for {' and '.join(kernel.MACHINES)}, not {kernel.MACHINE}")


def _require_plain_temp_folder() -> None:
    """The real path is written into commands in place of one that needs no quoting."""
    folder = os.path.realpath(tempfile.gettempdir())
    if not re.fullmatch(r"[\w./+@-]+", folder, re.ASCII):
        raise SandboxError(f"the temporary folder {folder!r} needs quoting; set TMPDIR to another")
