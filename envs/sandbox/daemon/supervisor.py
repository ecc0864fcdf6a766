"""Looks after one jail at a time, from its first process to the death of its last."""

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
    from .plan import JailPlan

STOP_SIGNALS: dict[int, str] = {
    watchdog.TOO_MUCH_MEMORY: "memory",
    watchdog.TOO_MANY_PROCESSES: "processes",
    signal.SIGTERM: "shutdown",
}
_LARGEST_REQUEST = 1 << 18
_TICK = 0.2
_PATIENCE = 0.05


def work(channel: socket.socket) -> None:
    """Runs each jail that the daemon hands over, until the daemon goes.

    Once no process of a jail is left, its control socket gets (exit code, why it was stopped). The
    other end asks for a stop by shutting that socket down, or by dying.
    """
    kernel.adopt_orphans()
    # Jails inherit this: if the machine runs out of memory, they go before the trainer does.
    with suppress(OSError), open("/proc/self/oom_score_adj", "wb", buffering=0) as file:
        file.write(b"1000")
    signals = _signal_pipe()
    while True:
        request, descriptors = receive(channel)
        if not request:
            return
        # Any signal that is waiting was meant for the previous jail.
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        with suppress(BlockingIOError):
            os.read(signals, 1 << 16)
        with socket.socket(fileno=descriptors[0]) as control:
            watched = (control.fileno(), channel.fileno(), signals)
            report = _supervise(marshal.loads(request)[1], descriptors[1:], watched)
            # The daemon first, so that the owner's next jail finds us free.
            for listener, message in ((channel, b"."), (control, marshal.dumps(report))):
                with suppress(OSError):
                    listener.send(message)


def receive(channel: socket.socket) -> tuple[bytes, list[int]]:
    try:
        request, descriptors, _, _ = socket.recv_fds(channel, _LARGEST_REQUEST, 5)
    except ConnectionError:
        return b"", []
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return request, descriptors


def _supervise(
    plan: JailPlan, streams: list[int], watched: tuple[int, int, int]
) -> tuple[int, str]:
    try:
        leader, listeners = confine.start(plan, streams)
    except (OSError, ValueError) as error:
        with suppress(OSError):
            os.write(streams[2], f"{error}\n".encode(errors="replace"))
        return 126, ""
    finally:
        for descriptor in streams:
            os.close(descriptor)
    try:
        stopped = _watch(plan, leader, listeners, *watched)
    finally:
        # With no broker nothing can change its group, so nothing can outrun the kills.
        for listener in listeners:
            os.close(listener)
        exit_code = _end_everything(leader)
    return exit_code, stopped


def _watch(
    plan: JailPlan, leader: int, listeners: list[int], control: int, daemon: int, signals: int
) -> str:
    poller = select.poll()
    for descriptor in (control, daemon, signals, *listeners):
        poller.register(descriptor, select.POLLIN)
    disk = DiskWatch(plan["root"], plan["disk_bytes"])
    next_tick, is_active = time.monotonic() + _TICK, not plan["on_standby"]
    while not _has_exited(leader):
        for descriptor, events in poller.poll(_TICK * 1000 if is_active else None):
            if descriptor == daemon:
                return "shutdown"
            if descriptor == control:
                if not os.read(control, 1):
                    return "asked"
                is_active = True
            elif descriptor == signals:
                for number in os.read(signals, 4096):
                    if number in STOP_SIGNALS:
                        return STOP_SIGNALS[number]
            elif events & select.POLLIN:
                broker.answer(descriptor, plan["root"])
            else:
                poller.unregister(descriptor)
        if is_active and time.monotonic() >= next_tick:
            if disk.is_over():
                return "disk"
            next_tick = time.monotonic() + _TICK
    return ""


def _signal_pipe() -> int:
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, *STOP_SIGNALS):
        signal.signal(number, lambda *_: None)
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
