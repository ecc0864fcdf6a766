"""Reads the process table."""

import os
from collections.abc import Iterable

_PAGE = os.sysconf("SC_PAGE_SIZE")


class Process:
    __slots__ = ("group", "is_runnable", "parent", "pid", "resident_bytes", "threads")

    def __init__(self, pid: int, stat: bytes) -> None:
        fields = stat.rpartition(b")")[2].split()
        self.pid, self.parent, self.group = pid, int(fields[1]), int(fields[2])
        self.is_runnable = fields[0] == b"R"
        self.threads, self.resident_bytes = int(fields[17]), int(fields[21]) * _PAGE

    def proportional_bytes(self) -> int:
        """Memory with shared pages divided among their users. Exact, but slow to read."""
        for line in _read(f"/proc/{self.pid}/smaps_rollup").splitlines():
            if line.startswith(b"Pss:"):
                return int(line.split()[1]) * 1024
        still_there = look_up(self.pid)
        return still_there.resident_bytes if still_there else 0


def all_pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def look_up(pid: int) -> Process | None:
    stat = _read(f"/proc/{pid}/stat")
    return Process(pid, stat) if stat else None


def children_by_parent(pids: Iterable[int]) -> dict[int, list[Process]]:
    children: dict[int, list[Process]] = {}
    for process in filter(None, map(look_up, pids)):
        children.setdefault(process.parent, []).append(process)
    return children


def descendants(ancestor: int, children: dict[int, list[Process]] | None = None) -> list[Process]:
    """Takes the processes that it finds out of `children`."""
    if children is None:
        children = children_by_parent(all_pids())
    found = children.pop(ancestor, [])
    for process in found:
        found += children.pop(process.pid, [])
    return found


def descends_from(pid: int, ancestor: int) -> bool:
    while process := look_up(pid):
        if process.parent == ancestor:
            return True
        pid = process.parent
    return False


def _read(path: str) -> bytes:
    try:
        file = os.open(path, os.O_RDONLY)
    except OSError:
        return b""
    try:
        return os.read(file, 4096)
    except OSError:
        return b""
    finally:
        os.close(file)
