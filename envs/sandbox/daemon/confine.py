"""Starts a jail's first process."""

from __future__ import annotations

import os
import signal
import socket

from . import kernel, landlock, seccomp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plan import JailPlan

STATUS_FD = 97
FIRST_DATA_FD = 100

# Python ignores some signals, a trainer may ignore more, and both would pass through `exec`.
_RESET_SIGNALS = (*range(1, 9), *range(10, 19), *range(20, 32))
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_SLAVE = 1, 32, 0x1000, 0x4000, 0x80000


def start(plan: JailPlan, streams: list[int]) -> tuple[int, list[int]]:
    """Returns its pid, and the broker's descriptor if it has one.

    `streams` are its stdin, stdout, stderr and status.
    """
    if plan["freeze_devices"] and not os.statvfs("/dev").f_flag & os.ST_RDONLY:
        _freeze_devices()
    data = list(map(_pipe_holding, plan["data"]))
    moves = [*zip(streams, (0, 1, 2, STATUS_FD), strict=True)]
    moves += [(source, target) for target, source in enumerate(data, FIRST_DATA_FD)]
    try:
        os.chdir(plan["cwd"])
        if plan["landlock_abi"]:
            return _fork_under_landlock(plan, moves)
        return os.posix_spawn(
            plan["argv"][0],
            plan["argv"],
            plan["environment"],
            file_actions=[(os.POSIX_SPAWN_DUP2, *move) for move in moves],
            setsid=True,
            setsigmask=(),
            setsigdef=_RESET_SIGNALS,
        ), []
    finally:
        os.chdir("/")
        for descriptor in data:
            os.close(descriptor)


def _fork_under_landlock(plan: JailPlan, moves: list[tuple[int, int]]) -> tuple[int, list[int]]:
    # As much as possible happens before the fork, after which every page touched is copied.
    program = seccomp.landlock_filter(plan["landlock_abi"])
    rules = landlock.ruleset(plan["landlock_abi"], plan["root"], plan["readable"], plan["listable"])
    ours, theirs = socket.socketpair()
    with ours, theirs, open(rules, "rb", buffering=0):
        if pid := os.fork():
            theirs.close()
            return pid, socket.recv_fds(ours, 1, 1)[1]
        try:
            os.setsid()
            for source, target in moves:
                os.dup2(source, target)
            kernel.drop_privileges()
            kernel.syscall("landlock_restrict_self", rules, 0)
            socket.send_fds(theirs, [b"."], [seccomp.install(program)])
            for number in _RESET_SIGNALS:
                kernel.reset_signal(number)
            signal.pthread_sigmask(signal.SIG_SETMASK, [])
            os.execve(plan["argv"][0], plan["argv"], plan["environment"])
        except BaseException as error:
            os.write(2, f"{error}\n".encode(errors="replace"))
        finally:
            os._exit(126)


def _pipe_holding(data: bytes) -> int:
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    return reader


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
    kernel.syscall("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)
    if not os.path.ismount("/dev"):
        kernel.syscall("mount", b"/dev", b"/dev", None, _MS_BIND | _MS_REC, None)
    kept = os.statvfs("/dev").f_flag & (os.ST_NOSUID | os.ST_NOEXEC)
    kernel.syscall("mount", None, b"/dev", None, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | kept, None)
