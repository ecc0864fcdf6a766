"""Reads and writes a sandbox's files from our side, without being led outside it.

The policy's programs may be running meanwhile, so every path is opened one name at a time, and
links are followed by us rather than by the kernel. Errors are `OSError`s with a plain `strerror`.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from harness_gym.envs.sandbox.daemon import disk
from harness_gym.envs.sandbox.layout import ROOT, TEMP, WORKSPACE, Layout

_MAX_LINKS = 40
_MAX_DEPTH = 128
# Only Linux has O_PATH, and elsewhere this module is imported but never used.
_PASS_THROUGH = getattr(os, "O_PATH", 0) | os.O_DIRECTORY | os.O_NOFOLLOW
_NEVER_WAIT = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class LocalFiles:
    def __init__(self, layout: Layout, disk_bytes: int) -> None:
        self._layout = layout
        self._disk_bytes = disk_bytes

    def read(self, path: str, max_bytes: int) -> str:
        with self._opened(path, os.O_RDONLY) as file:
            _require_regular(file, stat.S_IRUSR)
            if os.fstat(file).st_size > max_bytes:
                raise OSError(errno.EFBIG, f"The file is larger than {max_bytes} bytes")
            with open(file, "rb", closefd=False) as reader:
                return self._layout.outward(reader.read(max_bytes).decode(errors="surrogateescape"))

    def write(self, path: str, text: str) -> None:
        data = self._layout.inward(text).encode(errors="surrogateescape")
        if disk.usage(self._layout.root) + len(data) > self._disk_bytes:
            raise OSError(errno.EDQUOT, "That would go over the disk limit")
        try:
            with self._opened(path, os.O_WRONLY | os.O_CREAT) as file:
                _require_regular(file, stat.S_IWUSR)
                with open(file, "wb", closefd=False) as writer:
                    writer.write(data)
                    writer.truncate()
        finally:
            self._layout.require_room()

    def entries(self, path: str) -> list[str]:
        """A folder's names in order. Those of folders end with a slash."""
        with self._opened(path, os.O_RDONLY | os.O_DIRECTORY) as folder:
            _require_mode(os.fstat(folder), stat.S_IRUSR)
            with os.scandir(folder) as found:
                return sorted(e.name + "/" * e.is_dir(follow_symlinks=False) for e in found)

    def tree(self, path: str, max_depth: int, max_entries: int) -> list[str]:
        found = [name for name in self.entries(path) if not name.startswith(".")]
        for folder in found:
            if folder.endswith("/") and folder.count("/") < max_depth and len(found) < max_entries:
                with suppress(OSError):
                    names = self.entries(f"{path}/{folder}")
                    found += [folder + name for name in names if not name.startswith(".")]
        return found[:max_entries]

    def texts(
        self, paths: list[str], max_bytes: int, total_bytes: int
    ) -> Iterator[tuple[str, str]]:
        for path in paths:
            with suppress(OSError):
                text = self.read(path, min(max_bytes, max(total_bytes, 0)))
                total_bytes -= len(text)
                yield path, text

    @contextmanager
    def _opened(self, path: str, flags: int) -> Iterator[int]:
        if "\0" in path:
            raise OSError(errno.EINVAL, "The path contains a NUL character")
        trail = [os.open(self._layout.root, _PASS_THROUGH)]
        try:
            names = self._names_below_root(path if path.startswith("/") else f"{WORKSPACE}/{path}")
            name = self._descend(trail, names, create=bool(flags & os.O_CREAT))
            trail.append(os.open(name, flags | _NEVER_WAIT, 0o644, dir_fd=trail[-1]))
            yield trail[-1]
        finally:
            for descriptor in trail:
                os.close(descriptor)

    def _descend(self, trail: list[int], names: list[str], create: bool) -> str:
        """Extends `trail` to the folder that holds the last name, and returns that name."""
        links = 0
        while names:
            name = names.pop(0)
            if name == "..":
                if len(trail) == 1:
                    raise _outside()
                os.close(trail.pop())
            elif (target := _link_target(name, trail[-1])) is not None:
                if (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                if target.startswith("/"):
                    names[:0] = self._names_below_root(self._layout.outward(target))
                    while len(trail) > 1:
                        os.close(trail.pop())
                else:
                    names[:0] = _split(target)
            else:
                if create and not os.access(name, os.F_OK, dir_fd=trail[-1]):
                    _require_mode(os.fstat(trail[-1]), stat.S_IWUSR)
                    if names:
                        os.mkdir(name, 0o755, dir_fd=trail[-1])
                if not names:
                    return name
                trail.append(os.open(name, _PASS_THROUGH, dir_fd=trail[-1]))
                _require_mode(os.fstat(trail[-1]), stat.S_IXUSR)
                if len(trail) > _MAX_DEPTH:
                    raise OSError(errno.ENAMETOOLONG, "The path is too deep")
        return "."

    def _names_below_root(self, absolute: str) -> list[str]:
        names, root = _split(absolute), _split(ROOT)
        if self._layout.remaps and names[:1] == ["tmp"]:
            names[:1] = _split(TEMP)
        if names[: len(root)] != root:
            raise _outside()
        if len(names) > _MAX_DEPTH:
            raise OSError(errno.ENAMETOOLONG, "The path is too deep")
        return names[len(root) :]


def _split(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


def _link_target(name: str, folder: int) -> str | None:
    try:
        return os.readlink(name, dir_fd=folder)
    except OSError:
        return None


def _outside() -> OSError:
    return OSError(errno.EACCES, f"That is outside the workspace, which is {WORKSPACE}")


def _require_regular(file: int, permission: int) -> None:
    status = os.fstat(file)
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file")
    _require_mode(status, permission)


def _require_mode(status: os.stat_result, permission: int) -> None:
    """We may be root, but the sandbox's programs never have root's powers, so neither do tools."""
    if not status.st_mode & permission:
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
