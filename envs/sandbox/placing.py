"""Puts a task's files into a sandbox, with their modes and times."""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness_gym.envs.sandbox.layout import Layout

# What archivers and file browsers leave behind is no part of a task.
LITTER = frozenset({".DS_Store", "__MACOSX", "Thumbs.db"})


@dataclass(frozen=True)
class TaskFile:
    """`path` is relative. With no `content`, it is a folder."""

    path: str
    content: bytes | None
    mode: int = 0o644
    modified_ns: int | None = None


def read_tree(folder: Path, prefix: str = "") -> Iterator[TaskFile]:
    """Everything under `folder`. Links are read as what they point to, as a copy would."""
    with os.scandir(folder) as found:
        entries = sorted((e for e in found if e.name not in LITTER), key=lambda e: e.name)
    for entry in entries:
        status = entry.stat()
        if not (entry.is_dir() or entry.is_file()):
            raise ValueError(f"{entry.path} is neither a file nor a folder")
        content = None if entry.is_dir() else Path(entry).read_bytes()
        yield TaskFile(
            prefix + entry.name, content, stat.S_IMODE(status.st_mode), status.st_mtime_ns
        )
        if content is None:
            yield from read_tree(Path(entry), f"{prefix}{entry.name}/")


def place(files: Iterable[TaskFile], layout: Layout, fixed_folder: str) -> None:
    """The folder must hold nothing of the policy's."""
    top = layout.real(fixed_folder)
    os.makedirs(top, exist_ok=True)
    placed = []
    for file in files:
        if file.path.startswith("/") or ".." in PurePosixPath(file.path).parts:
            raise ValueError(f"the task's file {file.path!r} lies outside its folder")
        path = f"{top}/{file.path}"
        os.makedirs(path if file.content is None else os.path.dirname(path), exist_ok=True)
        if file.content is not None:
            with open(path, "wb") as writer:
                writer.write(layout.inward_bytes(file.content))
        placed.append((path, file))
    # Innermost first, since filling a folder changes its time and needs its permission.
    for path, file in reversed(placed):
        # Upstream's policy is root, which can change a corpus that is stored read-only.
        os.chmod(path, file.mode & 0o777 | (0o700 if file.content is None else 0o600))
        if file.modified_ns is not None:
            os.utime(path, ns=(file.modified_ns, file.modified_ns))
