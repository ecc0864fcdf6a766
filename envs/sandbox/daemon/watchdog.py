"""Holds every jail to its limits on memory, processes and CPU, with one scan for all of them."""

import os
import signal
import time
from collections.abc import Container
from contextlib import suppress

from . import cores, processes

TOO_MUCH_MEMORY, TOO_MANY_PROCESSES = signal.SIGUSR1, signal.SIGUSR2

_SHORTEST_INTERVAL = 0.1
_REST_PER_SECOND_OF_WORK = 30
_LONGEST_INTERVAL = 1.0
_FORGET_OUTSIDERS_AFTER = 10.0


class Watchdog:
    """`limits` maps each busy supervisor's pid to its jail's (bytes, processes, if it yields)."""

    def __init__(self) -> None:
        self.limits: dict[int, tuple[int, int, bool]] = {}
        self._paused: list[int] = []
        self.due = 0.0
        self._outsiders: set[int] = set()
        self._forget_at = 0.0

    def scan(self, supervisors: Container[int]) -> None:
        started = time.process_time()
        children = self._read_table()
        yielding: list[processes.Process] = []
        for child in children.pop(os.getpid(), []):
            jail = processes.descendants(child.pid, children)
            if child.pid in self.limits:
                self._judge(child.pid, jail)
                yielding += jail if self.limits[child.pid][2] else []
            elif child.pid not in supervisors:
                # Its supervisor was killed from outside, and we have inherited it.
                for process in (child, *jail):
                    _signal(process.pid, signal.SIGKILL)
        self._make_way_for_checkers(yielding)
        rest = (time.process_time() - started) * _REST_PER_SECOND_OF_WORK
        self.due = time.monotonic() + min(max(rest, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)

    def _make_way_for_checkers(self, yielding: list[processes.Process]) -> None:
        """While a checker works, the policies' busy processes take turns, one to a core."""
        alive = {process.pid for process in yielding}
        paused = [pid for pid in self._paused if pid in alive]
        busy = {process.pid for process in yielding if process.is_runnable}.difference(paused)
        queue, room = [*paused, *busy], len(cores.usable())
        self._paused = queue[room:] if len(queue) > room and cores.any_claimed() else []
        for pid in set(paused).difference(self._paused):
            _signal(pid, signal.SIGCONT)
        for pid in self._paused:
            _signal(pid, signal.SIGSTOP)

    def _read_table(self) -> dict[int, list[processes.Process]]:
        """Skips processes known not to be ours, which on a training machine are most."""
        if time.monotonic() > self._forget_at:
            self._outsiders, self._forget_at = set(), time.monotonic() + _FORGET_OUTSIDERS_AFTER
        pids = processes.all_pids() - {os.getpid()}
        self._outsiders &= pids
        children = processes.children_by_parent(pids - self._outsiders)
        for parent in [p for p in children if p == 0 or p in self._outsiders]:
            self._outsiders.update(each.pid for each in processes.descendants(parent, children))
        return children

    def _judge(self, supervisor: int, jail: list[processes.Process]) -> None:
        memory, count, _ = self.limits[supervisor]
        if sum(process.threads for process in jail) > count:
            _signal(supervisor, TOO_MANY_PROCESSES)
        elif (
            sum(process.resident_bytes for process in jail) > memory
            and sum(process.proportional_bytes() for process in jail) > memory
        ):
            _signal(supervisor, TOO_MUCH_MEMORY)


def _signal(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)
