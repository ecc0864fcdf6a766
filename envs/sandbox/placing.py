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
