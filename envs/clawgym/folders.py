"""Reads tasks kept as folders: `data_entry.json`, `input_files/` and `reward/`."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness_gym.envs.clawgym.task import REWARD_FOLDER, BrokenTask, Task, TaskSource
from harness_gym.envs.clawgym.task_files import breaking_one_task, read_tree
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_gym.envs.sandbox.layout import WORKSPACE
from harness_gym.storage.ignored_files import may_hold_tasks
from harness_gym.storage.json_files import read_json
from harness_space import UsageError

ENTRY = "data_entry.json"
PAGES = "pages.json"


class FolderTasks(TaskSource):
    """A task's id is its folder's name, so listing tasks reads none of them."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name = name
        self.private: Sequence[str] = [str(folder)]
        if (folder / ENTRY).is_file():
            self._parent, ids = folder.parent, [folder.name]
        else:
            self._parent, ids = folder, _subfolders(folder)
            if not any((folder / each / ENTRY).is_file() for each in ids):
                raise UsageError(_no_tasks(folder, ids))
        self.ids: Sequence[str] = ids

    def load(self, task_id: str) -> Task:
        folder = self._parent / task_id
        entry = _read_object(folder / ENTRY)
        prompt, metadata = entry.get("user_query"), entry.get("metadata") or {}
        if not isinstance(prompt, str) or not prompt.strip():
            raise BrokenTask(f"{folder / ENTRY} needs a user_query that is text")
        pages = _read_object(folder / PAGES) if (folder / PAGES).exists() else {}
        if not all(isinstance(page, str) for page in pages.values()):
            raise BrokenTask(f"{folder / PAGES} must map each URL to the page's text")
        inputs = _inputs(folder, entry, self.most_bytes)
        return Task(prompt, inputs, _reward(folder / "reward", self.most_bytes), metadata, pages)

    def last_saved(self, task_id: str) -> tuple[object, ...]:
        """Changes when the task's prompt or checker does."""
        folder = f"{self._parent}/{task_id}"
        names = (ENTRY, "reward/reward.sh", "reward/check.py")
        return folder, *(os.stat(f"{folder}/{name}").st_ctime_ns for name in names)


def _subfolders(folder: Path) -> list[str]:
    with os.scandir(folder) as entries:
        return sorted(e.name for e in entries if may_hold_tasks(e.name) and e.is_dir())


def _no_tasks(folder: Path, subfolders: list[str]) -> str:
    nested = [str(folder / n) for n in subfolders[:50] if any((folder / n).glob(f"*/{ENTRY}"))]
    fix = f"Use {' or '.join(nested)}." if nested else "Give the folder that holds the tasks."
    return f"{folder} has no task: none of its folders holds a {ENTRY}. {fix}"


@breaking_one_task()
def _read_object(path: Path) -> dict[str, Any]:
    value = read_json(path)
    if not isinstance(value, dict):
        raise BrokenTask(f"{path} must hold a JSON object")
    return value


def _inputs(folder: Path, entry: dict[str, Any], most_bytes: int) -> list[TaskFile]:
    mount, source = entry.get("input_mount_dir"), folder / "input_files"
    if mount is None:
        return []
    target = posixpath.normpath(posixpath.join(WORKSPACE, str(mount))) + "/"
    if not isinstance(mount, str) or not target.startswith(WORKSPACE + "/"):
        raise BrokenTask(f"{folder / ENTRY}: input_mount_dir {mount!r} is outside {WORKSPACE}")
    if not source.is_dir():
        raise BrokenTask(f"{folder / ENTRY} sets input_mount_dir, but {source} is missing")
    return read_tree(source, target.removeprefix(WORKSPACE + "/"), most_bytes)


def _reward(folder: Path, most_bytes: int) -> list[TaskFile]:
    if not (folder / "reward.sh").is_file():
        raise BrokenTask(f"{folder / 'reward.sh'} is missing")
    files = {file.path: file for file in read_tree(folder, "", most_bytes)}
    for path, file in files.items():
        if path.endswith(".sh") and file.content:
            # Bash fails on a byte-order mark or Windows line ends, and every score would be 0.
            script = file.content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
            files[path] = replace(file, content=script)
    uses_checker = f"{REWARD_FOLDER}/check.py".encode() in (files["reward.sh"].content or b"")
    if uses_checker and "check.py" not in files:
        raise BrokenTask(f"{folder / 'check.py'} is missing, and reward.sh runs it")
    return list(files.values())
