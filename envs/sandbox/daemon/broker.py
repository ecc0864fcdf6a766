"""Answers the calls that Landlock cannot judge and seccomp can only pass on.

Landlock lets a program change the mode and times of any file that its user owns, and on older
kernels signal any of that user's processes. The broker allows both only within the jail.
"""

import errno
import fcntl
import os
import struct
import time
from contextlib import ExitStack, suppress

from . import kernel, processes, seccomp

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTIFICATION = struct.Struct("=QIIiIQ6Q")
_LET_IT_RUN = 1
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_UTIME_NOW, _UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2
_PATH_MAX = 4096


def answer(listener: int, root: str) -> None:
    """Handles one waiting call."""
    buffer = bytearray(_NOTIFICATION.size)
    try:
        fcntl.ioctl(listener, _RECEIVE, buffer)
    except OSError:
        return  # The caller was interrupted or killed first.
    identity, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(buffer)
    error, flags = 0, _LET_IT_RUN
    try:
        if any(number == kernel.number(name) for name in seccomp.SIGNAL_CALLS):
            _check_signal_target(_as_int(arguments[0]))
        for name in seccomp.METADATA_CALLS:
            if number == kernel.number(name):
                # We make the change ourselves: the caller could swap the path after a mere check.
                flags = 0
                _change_metadata(name, pid, arguments, root)
    except OSError as failure:
        error, flags = -(failure.errno or errno.EPERM), 0
    except (OverflowError, ValueError, struct.error):
        error, flags = -errno.EINVAL, 0
    with suppress(OSError):
        fcntl.ioctl(listener, _SEND, struct.pack("=QqiI", identity, 0, error, flags))


def _check_signal_target(target: int) -> None:
    supervisor = os.getpid()
    if target > 0:
        allowed = processes.descends_from(target, supervisor)
    else:
        allowed = target == 0 or any(
            process.group == -target for process in processes.descendants(supervisor)
        )
    if not allowed:
        raise OSError(errno.ESRCH, "not a process of this sandbox")


def _change_metadata(name: str, pid: int, arguments: list[int], root: str) -> None:
    first, second, third, fourth = arguments[:4]
    with ExitStack() as stack:
        memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
        stack.callback(os.close, memory)
        flags = os.O_PATH
        if name == "chmod":
            path = _full_path(pid, _AT_FDCWD, _read_path(memory, first))
        elif name == "fchmod" or (name == "utimensat" and second == 0):
            path = f"/proc/{pid}/fd/{_as_int(first)}"
        else:
            path = _full_path(pid, _as_int(first), _read_path(memory, second))
            if name == "utimensat" and fourth & _AT_SYMLINK_NOFOLLOW:
                flags |= os.O_NOFOLLOW
        target = os.open(path, flags)
        stack.callback(os.close, target)
        pinned = f"/proc/self/fd/{target}"
        if not os.readlink(pinned).startswith(root + "/"):
            raise OSError(errno.EPERM, "outside the sandbox")
        if name == "utimensat":
            os.utime(pinned, ns=_read_times(memory, third, os.fstat(target)))
        else:
            os.chmod(pinned, (third if name == "fchmodat" else second) & 0o7777)


def _full_path(pid: int, folder: int, path: str) -> str:
    for own_folder in ("/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"):
        if path.startswith(own_folder):
            return f"/proc/{pid}/fd/{path.removeprefix(own_folder)}"
    if not path:
        raise OSError(errno.ENOENT, "empty path")
    start = f"/proc/{pid}/cwd" if folder == _AT_FDCWD else f"/proc/{pid}/fd/{folder}"
    return os.path.join(start, path)


def _read_path(memory: int, address: int) -> str:
    path, terminator, _ = os.pread(memory, _PATH_MAX, address).partition(b"\0")
    if not terminator:
        raise OSError(errno.ENAMETOOLONG, "no end to the path")
    return os.fsdecode(path)


def _read_times(memory: int, address: int, current: os.stat_result) -> tuple[int, int]:
    now = time.time_ns()
    if address == 0:
        return now, now
    fields = struct.unpack("4q", os.pread(memory, 32, address))

    def chosen(seconds: int, nanoseconds: int, unchanged: int) -> int:
        special = {_UTIME_NOW: now, _UTIME_OMIT: unchanged}
        return special.get(nanoseconds, seconds * 10**9 + nanoseconds)

    accessed = chosen(fields[0], fields[1], current.st_atime_ns)
    return accessed, chosen(fields[2], fields[3], current.st_mtime_ns)


def _as_int(register: int) -> int:
    """The C int in a register's low half."""
    return int.from_bytes((register & 0xFFFFFFFF).to_bytes(4), signed=True)
