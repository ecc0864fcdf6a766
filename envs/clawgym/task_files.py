"""Reads a task's files from disk. Whatever is wrong with one breaks that task alone."""

import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.sandbox.placing import TaskFile
from harness_gym.storage.ignored_files import is_ignored


def read_json(path: Path) -> Any:
    try:
        # Given bytes, `json` recognises a byte-order mark and UTF-16.
        return json.loads(path.read_bytes())
    except OSError as error:
        raise BrokenTask(f"{path} cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise BrokenTask(f"{path} is not UTF-8; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise BrokenTask(f"{path} is not valid JSON: {error}") from error


def read_tree(folder: Path, prefix: str = "") -> list[TaskFile]:
    """With modes and times. Links are read as what they point to, as a copy would."""
    try:
        return list(_walk(folder, prefix, ()))
    except OSError as error:
        raise BrokenTask(f"{error.filename or folder} cannot be read: {error.strerror}") from error


def _walk(folder: Path, prefix: str, above: tuple[os.stat_result, ...]) -> Iterator[TaskFile]:
    own = folder.stat()
    if any(os.path.samestat(own, each) for each in above):
        raise BrokenTask(f"{folder} is a link to a folder that holds it")
    for name in sorted(name for name in os.listdir(folder) if not is_ignored(name)):
        path = folder / name
        status = path.stat()
        is_folder = stat.S_ISDIR(status.st_mode)
        if not (is_folder or stat.S_ISREG(status.st_mode)):
            raise BrokenTask(f"{path} is neither a file nor a folder")
        content = None if is_folder else path.read_bytes()
        yield TaskFile(prefix + name, content, stat.S_IMODE(status.st_mode), status.st_mtime_ns)
        if is_folder:
            yield from _walk(path, f"{prefix}{name}/", (*above, own))
