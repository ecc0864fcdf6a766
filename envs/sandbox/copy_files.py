"""Puts a task's files into a sandbox, with their modes and times."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from harness_gym.envs.sandbox.layout import Layout


@dataclass(frozen=True)
class TaskFile:
    """`path` is relative. With no `content`, it is a folder."""

    path: str
    content: bytes | None
    mode: int = 0o644
    modified_ns: int | None = None

    @property
    def placed_mode(self) -> int:
        # Upstream's policy is root, which can change a corpus that is stored read-only.
        return self.mode & 0o777 | (0o700 if self.content is None else 0o600)


def require_inside(file: TaskFile) -> str:
    if file.path.startswith("/") or ".." in PurePosixPath(file.path).parts:
        raise ValueError(f"the task's file {file.path!r} lies outside its folder")
    return file.path


def place(files: Iterable[TaskFile], layout: Layout, fixed_folder: str) -> None:
    """The folder must hold nothing of the policy's."""
    top = layout.real(fixed_folder)
    os.makedirs(top, exist_ok=True)
    placed = []
    for file in files:
        path = f"{top}/{require_inside(file)}"
        os.makedirs(path if file.content is None else os.path.dirname(path), exist_ok=True)
        if file.content is not None:
            with open(path, "wb") as writer:
                writer.write(layout.inward_bytes(file.content))
        placed.append((path, file))
    # Innermost first, since filling a folder changes its time and needs its permission.
    for path, file in reversed(placed):
        os.chmod(path, file.placed_mode)
        if file.modified_ns is not None:
            os.utime(path, ns=(file.modified_ns, file.modified_ns))
