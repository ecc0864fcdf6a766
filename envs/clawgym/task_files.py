"""Reads a task's files from disk. Whatever is wrong with one breaks that task alone."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_gym.storage.ignored_files import is_ignored
from harness_space import UsageError

MAX_TEXT_BYTES = 16 * 2**20


@contextmanager
def breaking_one_task() -> Iterator[None]:
    """A mistake in a task's files must not stop the run, as a `UsageError` would."""
    try:
        yield
    except UsageError as error:
        raise BrokenTask(str(error)) from None
    except OSError as error:
        raise BrokenTask(f"{error.filename} cannot be read: {error.strerror}") from error


@breaking_one_task()
def read_tree(folder: Path, prefix: str, most_bytes: int) -> list[TaskFile]:
    """With modes and times. Links are read as what they point to, as a copy would."""
    entries = list(_walk(folder, prefix, ()))
    check_size(folder, sum(s.st_size for _, _, s in entries if stat.S_ISREG(s.st_mode)), most_bytes)
    return [
        TaskFile(
            name,
            path.read_bytes() if stat.S_ISREG(status.st_mode) else None,
            stat.S_IMODE(status.st_mode),
            status.st_mtime_ns,
        )
        for name, path, status in entries
    ]


def check_size(place: Path, size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise BrokenTask(f"{place} holds {size:,} bytes, which is larger than limits.disk_bytes")


def _walk(
    folder: Path, prefix: str, above: tuple[os.stat_result, ...]
) -> Iterator[tuple[str, Path, os.stat_result]]:
    own = folder.stat()
    if any(os.path.samestat(own, each) for each in above):
        raise BrokenTask(f"{folder} is a link to a folder that holds it")
    for name in sorted(name for name in os.listdir(folder) if not is_ignored(name)):
        path = folder / name
        status = path.stat()
        is_folder = stat.S_ISDIR(status.st_mode)
        if not (is_folder or stat.S_ISREG(status.st_mode)):
            raise BrokenTask(f"{path} is neither a file nor a folder")
        yield prefix + name, path, status
        if is_folder:
            yield from _walk(path, f"{prefix}{name}/", (*above, own))
