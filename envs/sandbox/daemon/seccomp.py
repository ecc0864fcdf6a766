"""The system calls that sandboxed code may not make, as BPF programs."""

import ctypes
import errno
import os
import struct
from functools import cache

from . import kernel

Code = list[bytes]

_ALLOW, _ASK_BROKER, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_AUDIT_ARCH = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# Calls from this number on (fchmodat2, setxattrat, the x32 ABI, ...) are refused unseen.
_FIRST_UNREVIEWED = 452
_CLONE_NEWUSER = 0x10000000
_AF_UNIX, _AF_INET, _AF_INET6, _AF_NETLINK = 1, 2, 10, 16
_SOCK_STREAM, _SOCK_SEQPACKET = 1, 5
_F_SETOWN, _F_SETOWN_EX, _F_SETLEASE, _F_NOTIFY = 8, 15, 1024, 1026
# TCGETS, TIOCGPGRP, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
_HARMLESS_IOCTLS = (0x5401, 0x540F, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)

SIGNAL_CALLS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
REGROUP_CALLS = ("setsid", "setpgid")
METADATA_CALLS = ("chmod", "fchmod", "fchmodat", "utimensat")


@cache
def namespace_filter() -> bytes:
    """Closes what bubblewrap's namespaces leave open."""
    # Other families, such as vsock, are not confined by a network namespace.
    families = (_AF_UNIX, _AF_INET, _AF_INET6, _AF_NETLINK)
    socket = _if_argument(0, families, _allow(), _fail(errno.EAFNOSUPPORT))
    return _program({**_common_rules(), "socket": socket})


@cache
def landlock_filter(abi: int) -> bytes:
    """Closes what Landlock leaves open: sockets, IPC, other processes and file metadata."""
    refuse = _fail(errno.EPERM)
    only_self = _if_argument(0, (0,), _allow(), refuse)
    rules = {
        **_common_rules(),
        **_each("socket connect bind", _fail(errno.ENETUNREACH)),
        # One end of a datagram pair could still send to any named socket.
        "socketpair": _if_argument(1, (_SOCK_STREAM, _SOCK_SEQPACKET), _allow(), refuse, mask=0xF),
        **_each(
            "shmat shmctl msgget msgsnd msgrcv msgctl semget semop semtimedop semctl mq_open "
            "mq_unlink inotify_init inotify_init1 fanotify_init pidfd_open pidfd_getfd "
            "pidfd_send_signal utime utimes futimesat",
            _fail(errno.ENOSYS),
        ),
        **_each(
            "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr",
            _fail(errno.EOPNOTSUPP),
        ),
        **_each(
            "prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler", only_self
        ),
        "setpriority": _if_argument(0, (0,), _if_argument(1, (0,), _allow(), refuse), refuse),
        "ioprio_set": refuse,
        "fcntl": _if_argument(
            1, (_F_SETOWN, _F_SETOWN_EX, _F_SETLEASE, _F_NOTIFY), refuse, _allow()
        ),
        "ioctl": _if_argument(1, _HARMLESS_IOCTLS, _allow(), _fail(errno.ENOTTY)),
        **dict.fromkeys(SIGNAL_CALLS + REGROUP_CALLS + METADATA_CALLS, _give(_ASK_BROKER)),
    }
    if abi < 3:
        # Until then, Landlock lets a file be truncated without the right to write to it.
        mask, unchecked = os.O_TRUNC | os.O_ACCMODE, (os.O_TRUNC, os.O_TRUNC | os.O_ACCMODE)
        rules["open"] = _if_argument(1, unchecked, refuse, _allow(), mask)
        rules["openat"] = _if_argument(2, unchecked, refuse, _allow(), mask)
        rules |= {"truncate": refuse, "openat2": _fail(errno.ENOSYS)}
    return _program(rules)


def install(program: bytes) -> int:
    """Filters this process and its descendants. Returns the descriptor that the broker reads."""
    set_mode_filter, new_listener = 1, 8
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    return kernel.syscall("seccomp", set_mode_filter, new_listener, header)


def _common_rules() -> dict[str, Code]:
    refuse = _fail(errno.EPERM)
    return {
        **_each(
            "unshare setns ptrace process_vm_readv process_vm_writev keyctl add_key request_key "
            "bpf perf_event_open userfaultfd syslog",
            refuse,
        ),
        # There is one owner in a sandbox, so these succeed and do nothing.
        **_each("chown fchown lchown fchownat", _fail(0)),
        # The first two hide their arguments from a filter, the rest memory from the watchdog.
        **_each("clone3 io_uring_setup memfd_create memfd_secret shmget", _fail(errno.ENOSYS)),
        "clone": _if_argument(0, (_CLONE_NEWUSER,), refuse, _allow(), mask=_CLONE_NEWUSER),
    }


def _program(rules: dict[str, Code]) -> bytes:
    missing = _fail(errno.ENOSYS)
    code = [_op(_LOAD, 4), _op(_IF_EQUAL, _AUDIT_ARCH[kernel.MACHINE], 1, 0), *missing]
    code += [_op(_LOAD, 0), _op(_IF_AT_LEAST, _FIRST_UNREVIEWED, 0, 1), *missing]
    for name, verdict in rules.items():
        if (number := kernel.number(name)) is not None:
            code += [_op(_IF_EQUAL, number, 0, len(verdict)), *verdict]
    return b"".join(code + _allow())


def _if_argument(
    index: int, values: tuple[int, ...], then: Code, otherwise: Code, mask: int = 0xFFFFFFFF
) -> Code:
    """Compares the argument's low 32 bits, which is all the kernel reads of those tested here."""
    jumps = [
        _op(_IF_EQUAL, value, len(values) - 1 - position + len(otherwise), 0)
        for position, value in enumerate(values)
    ]
    return [_op(_LOAD, 16 + 8 * index), _op(_AND, mask), *jumps, *otherwise, *then]


def _each(names: str, verdict: Code) -> dict[str, Code]:
    return dict.fromkeys(names.split(), verdict)


def _allow() -> Code:
    return _give(_ALLOW)


def _fail(code: int) -> Code:
    return _give(_ERRNO | code)


def _give(verdict: int) -> Code:
    return [_op(_RETURN, verdict)]


def _op(operation: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, if_true, if_false, value)
