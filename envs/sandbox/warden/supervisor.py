"""Looks after one jail, from its first process to the death of its last."""

from __future__ import annotations

import marshal
import os
import select
import signal
import socket
import time
from contextlib import suppress

from . import broker, confine, kernel, processes, watchdog
from .disk import DiskWatch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plan import Plan

STOP_SIGNALS: dict[int, str] = {
    watchdog.TOO_MUCH_MEMORY: "memory",
    watchdog.TOO_MANY_PROCESSES: "processes",
    signal.SIGTERM: "shutdown",
}
_TICK = 0.2
_PATIENCE = 0.02


def supervise(plan: Plan, control: socket.socket, streams: list[int]) -> None:
    """Reports (exit code, why it was stopped) on `control`, once no process of the jail is left.

    The other end asks for a stop by shutting `control` down, or by dying.
    """
    kernel.adopt_orphans()
    ours, theirs = socket.socketpair()
    leader = os.fork()
    if leader == 0:
        try:
            confine.become(plan, streams, theirs)
        except BaseException as error:
            os.write(2, f"{error}\n".encode(errors="replace"))
        finally:
            os._exit(126)
    for descriptor in (*streams, theirs.detach()):
        os.close(descriptor)
    listeners = socket.recv_fds(ours, 1, 1)[1] if plan["landlock_abi"] else []
    try:
        stopped = _watch(plan, leader, control, listeners)
    finally:
        # With no broker nothing can change its group, so nothing can outrun the kills.
        for listener in listeners:
            os.close(listener)
        exit_code = _end_everything(leader)
    with suppress(OSError):
        control.send(marshal.dumps((exit_code, stopped)))


def _watch(plan: Plan, leader: int, control: socket.socket, listeners: list[int]) -> str:
    signals = _signal_pipe()
    poller = select.poll()
    for descriptor in (control.fileno(), signals, *listeners):
        poller.register(descriptor, select.POLLIN)
    disk = DiskWatch(plan["root"], plan["disk_bytes"])
    next_tick = time.monotonic() + _TICK
    while not _has_exited(leader):
        for descriptor, events in poller.poll(_TICK * 1000):
            if descriptor == control.fileno():
                return "asked"
            if descriptor == signals:
                for number in os.read(signals, 4096):
                    if number in STOP_SIGNALS:
                        return STOP_SIGNALS[number]
            elif events & select.POLLIN:
                broker.answer(descriptor, plan["root"])
            else:
                poller.unregister(descriptor)
        if time.monotonic() >= next_tick:
            if disk.is_over():
                return "disk"
            next_tick = time.monotonic() + _TICK
    return ""


def _signal_pipe() -> int:
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, *STOP_SIGNALS):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    return reader


def _has_exited(leader: int) -> bool:
    """Reaps orphans but not the leader, whose id must stay ours until its group is killed."""
    while dead := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if dead.si_pid == leader:
            return True
        os.waitpid(dead.si_pid, 0)
    return False


def _end_everything(leader: int) -> int:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    _kill(leader, leader)
    exit_code = 128 + signal.SIGKILL
    search_at = time.monotonic() + _PATIENCE
    while True:
        if time.monotonic() >= search_at:
            for process in processes.descendants(os.getpid()):
                _kill(process.pid, process.group)
            search_at = time.monotonic() + _PATIENCE
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return int(exit_code)
        if pid == leader:
            code = os.waitstatus_to_exitcode(status)
            exit_code = code if code >= 0 else 128 - code
        elif pid == 0:
            signal.sigtimedwait([signal.SIGCHLD], _PATIENCE)


def _kill(pid: int, group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGKILL)
        # A dying process can report group 0 or -1, which `killpg` would take to mean much more.
        if group > 1 and group != os.getpgrp():
            os.killpg(group, signal.SIGKILL)
