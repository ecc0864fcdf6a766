"""Measures and removes folders that a policy may have left in any state."""

import errno
import os
import stat
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from . import processes

# Even an empty file costs an inode, so each entry counts as at least this.
_SMALLEST_ENTRY = 4096
_UNMEASURABLE = 2**62
_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def walk(root: str, visit: Callable[[str, os.stat_result | None], object]) -> None:
    """Visits every entry under `root`, in folders made unreadable too. Never follows a link.

    A folder that lies too deep to be read is visited a second time, with None.
    """
    pending = [root]
    with ExitStack() as unlocked:
        while pending:
            folder = pending.pop()
            try:
                if not os.access(folder, os.R_OK | os.X_OK):
                    _unlock(folder, root, unlocked)
                with os.scandir(folder) as entries:
                    for entry in entries:
                        with suppress(FileNotFoundError):
                            status = entry.stat(follow_symlinks=False)
                            visit(entry.path, status)
                            if stat.S_ISDIR(status.st_mode):
                                pending.append(entry.path)
            except OSError as error:
                if error.errno in (errno.ENAMETOOLONG, errno.EMFILE):
                    visit(folder, None)


def sizes(root: str) -> list[tuple[int, str]]:
    found: list[tuple[int, str]] = []
    counted: set[int] = set()

    def visit(path: str, status: os.stat_result | None) -> None:
        if status is None:
            found.append((_UNMEASURABLE, path))
        else:
            blocks = 0 if status.st_ino in counted else status.st_blocks
            counted.add(status.st_ino)
            found.append((max(blocks * 512, _SMALLEST_ENTRY), path))

    walk(root, visit)
    return found


def usage(root: str) -> int:
    return sum(size for size, _ in sizes(root))


def trim(root: str, limit: int) -> None:
    """Removes the largest entries, and the newest among equals, until `root` is within `limit`."""
    entries = sizes(root)
    excess = sum(size for size, _ in entries) - limit
    for size, path in sorted(entries, key=lambda e: (e[0], _changed_at(e[1])), reverse=True):
        if excess <= 0:
            return
        # Removing a folder would take small, old files with it.
        if size == _UNMEASURABLE or os.path.islink(path) or not os.path.isdir(path):
            with suppress(OSError):
                _make_reachable(root, path)
                remove(path)
                excess -= size
    for _, path in reversed(entries):
        with suppress(OSError):
            if excess > 0:
                os.rmdir(path)
                excess -= _SMALLEST_ENTRY


def remove(path: str) -> None:
    """Removes a file or tree of any depth and any modes. Nothing may be running inside it."""
    try:
        os.unlink(path)
        return
    except FileNotFoundError:
        return
    except IsADirectoryError:
        os.chmod(path, 0o700)
    # One descriptor at a time, because a tree can be deeper than any path or stack.
    folder = os.open(path, _OPEN_FOLDER)
    try:
        trail = [("", _remove_files(folder))]
        while len(trail) > 1 or trail[0][1]:
            name, subfolders = trail[-1]
            step = subfolders.pop() if subfolders else ".."
            if step != "..":
                os.chmod(step, 0o700, dir_fd=folder)
            previous, folder = folder, os.open(step, _OPEN_FOLDER, dir_fd=folder)
            os.close(previous)
            if step == "..":
                os.rmdir(name, dir_fd=folder)
                trail.pop()
            else:
                trail.append((step, _remove_files(folder)))
    finally:
        os.close(folder)
    os.rmdir(path)


class DiskWatch:
    """Measures only when the file system has lost enough room to matter, or after a long while."""

    _LONGEST_INTERVAL = 5.0

    def __init__(self, root: str, limit: int) -> None:
        self._root, self._limit = root, limit
        self._used = 0
        self._free = self._free_bytes()
        self._measure_by = time.monotonic() + self._LONGEST_INTERVAL

    def is_over(self) -> bool:
        free = self._free_bytes()
        has_shrunk = self._free - free > (self._limit - self._used) // 2
        if not has_shrunk and time.monotonic() < self._measure_by:
            self._free = max(self._free, free)
            return False
        self._used = usage(self._root) + (_deleted_but_open(self._root) if has_shrunk else 0)
        self._free, self._measure_by = free, time.monotonic() + self._LONGEST_INTERVAL
        return self._used > self._limit

    def _free_bytes(self) -> int:
        system = os.statvfs(os.path.dirname(self._root))
        return system.f_bfree * system.f_frsize + system.f_ffree * _SMALLEST_ENTRY


def _deleted_but_open(root: str) -> int:
    device = os.lstat(root).st_dev
    held = {}
    for process in processes.descendants(os.getpid()):
        with suppress(OSError):
            for descriptor in os.listdir(f"/proc/{process.pid}/fd"):
                with suppress(OSError):
                    status = os.stat(f"/proc/{process.pid}/fd/{descriptor}")
                    if status.st_nlink == 0 and status.st_dev == device:
                        held[status.st_ino] = status.st_blocks * 512
    return sum(held.values())


def _unlock(folder: str, root: str, unlocked: ExitStack) -> None:
    """Pins the folder first: a running policy could swap it for a link to one of the user's."""
    pin = os.open(folder, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
    unlocked.callback(os.close, pin)
    pinned = f"/proc/self/fd/{pin}"
    if (os.readlink(pinned) + "/").startswith(root + "/"):
        mode = stat.S_IMODE(os.fstat(pin).st_mode)
        os.chmod(pinned, mode | 0o500)
        unlocked.callback(os.chmod, pinned, mode)


def _make_reachable(root: str, path: str) -> None:
    folder = root
    for name in os.path.relpath(path, root).split("/"):
        os.chmod(folder, os.lstat(folder).st_mode | 0o700)
        folder = os.path.join(folder, name)


def _changed_at(path: str) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return 0


def _remove_files(folder: int) -> list[str]:
    """Returns the names that are left, which are folders."""
    subfolders = []
    for name in os.listdir(folder):
        try:
            os.unlink(name, dir_fd=folder)
        except IsADirectoryError:
            subfolders.append(name)
    return subfolders
