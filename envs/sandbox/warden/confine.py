"""What a jail's first process does to itself before it becomes the sandboxed program."""

from __future__ import annotations

import fcntl
import os
import resource
import signal
import socket
from contextlib import suppress

from . import kernel, landlock, seccomp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plan import Plan

STATUS_FD = 97
FIRST_DATA_FD = 100

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_PRIVATE = 1, 32, 0x1000, 0x4000, 0x40000


def become(plan: Plan, streams: list[int], to_supervisor: socket.socket) -> None:
    """Does not return, except by raising. `streams` are stdin, stdout, stderr and status."""
    os.setsid()
    # Moved out of the way first, since their numbers may be among those that they must take.
    sources = [*streams, *map(_pipe_holding, plan["data"]), to_supervisor.detach()]
    *sources, spare = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 200) for fd in sources]
    targets = [0, 1, 2, STATUS_FD, *range(FIRST_DATA_FD, FIRST_DATA_FD + len(plan["data"]))]
    for source, target in zip(sources, targets, strict=True):
        os.dup2(source, target)
    os.chdir(plan["cwd"])
    os.umask(0o022)
    _set_limits(plan)
    if plan["freeze_devices"]:
        _freeze_devices()
    if abi := plan["landlock_abi"]:
        kernel.drop_privileges()
        landlock.restrict(abi, plan["root"], plan["readable"], plan["listable"])
        listener = seccomp.install(seccomp.landlock_filter(abi))
        socket.send_fds(socket.socket(fileno=os.dup(spare)), [b"."], [listener])
    # Python ignores some signals, a trainer may ignore more, and both would pass through `exec`.
    for number in (*range(1, 9), *range(10, 19), *range(20, 32)):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.execve(plan["argv"][0], plan["argv"], plan["environment"])


def _pipe_holding(data: bytes) -> int:
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    return reader


def _set_limits(plan: Plan) -> None:
    for kind, wanted in (
        # Not RLIMIT_AS: runtimes reserve far more address space than they ever use.
        (resource.RLIMIT_DATA, plan["memory_bytes"]),
        (resource.RLIMIT_FSIZE, plan["disk_bytes"]),
        (resource.RLIMIT_NOFILE, 4096),
        (resource.RLIMIT_CORE, 0),
    ):
        ceiling = resource.getrlimit(kind)[1]
        value = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(kind, (value, value))
    # If the machine runs out of memory, a sandbox should be killed before the trainer is.
    with suppress(OSError), open("/proc/self/oom_score_adj", "wb", buffering=0) as file:
        file.write(b"1000")


def _freeze_devices() -> None:
    """bubblewrap binds the machine's own /dev/null, whose mode root could change from inside."""
    try:
        kernel.syscall("unshare", _CLONE_NEWNS)
    except PermissionError:
        group = os.getegid()
        kernel.syscall("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
        for name, text in (
            ("setgroups", "deny"),
            ("uid_map", "0 0 1"),
            ("gid_map", f"0 {group} 1"),
        ):
            with open(f"/proc/self/{name}", "wb", buffering=0) as file:
                file.write(text.encode())
    kernel.syscall("mount", None, b"/", None, _MS_REC | _MS_PRIVATE, None)
    if not os.path.ismount("/dev"):
        kernel.syscall("mount", b"/dev", b"/dev", None, _MS_BIND | _MS_REC, None)
    kept = os.statvfs("/dev").f_flag & (os.ST_NOSUID | os.ST_NOEXEC)
    kernel.syscall("mount", None, b"/dev", None, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | kept, None)
