"""A digest of each task and its checker, which a rerun must match."""

import os
import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import fields, is_dataclass
from functools import cached_property
from hashlib import file_digest
from pathlib import Path
from typing import Any

import gymnasium as gym
from pydantic import BaseModel

from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.storage.ignored_files import may_hold_tasks
from harness_space.hashing import stable_hash

_MOST_DEPTH = 30


class TaskDigests:
    """From the family's `task_definition`, or else its `task_content` and the file of `tasks`."""

    def __init__(self, env: gym.Env[Any, Any], tasks: object) -> None:
        self.family: Any = getattr(env.unwrapped, "family", None)
        self._tasks = tasks

    def of(self, task: str) -> str:
        """Empty for an env that has no family."""
        if self.family is None:
            return ""
        try:
            if define := getattr(self.family.unwrapped, "task_definition", None):
                outline = _outline(define(task), _MOST_DEPTH)
            else:
                outline = [self.family.task_content(task), self._files]
        except Exception:
            # A broken task is for its episode to report.
            outline = None
        return f"{stable_hash(repr(outline)) % 2**48:012x}"

    @cached_property
    def _files(self) -> list[str]:
        """A bundled family's folder is a whole corpus, which is too large to read."""
        if not isinstance(self._tasks, str | os.PathLike):
            return []
        top = Path(self._tasks).expanduser()
        is_bundled = type(self.family.unwrapped).__module__.startswith("harness_gym.")
        paths = [top] if top.is_file() else [] if is_bundled else sorted(_files_under(top))
        return [_content(path) for path in paths]


def _files_under(top: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = filter(may_hold_tasks, subfolders)
        if EPISODES not in names:
            yield from (Path(folder, name) for name in names if may_hold_tasks(name))


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _outline(value: Any, depth: int) -> Any:
    """The same in every process. A function's code is covered with the run's other code."""
    if isinstance(value, str | bytes | int | float | None):
        return value
    if not depth or callable(value):
        return None
    if hasattr(value, "tolist"):
        return _outline(value.tolist(), depth - 1)
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    elif isinstance(value, BaseModel):
        value = dict(value)
    if isinstance(value, Mapping | Set):
        items = value.items() if isinstance(value, Mapping) else value
        return sorted(repr(_outline(each, depth - 1)) for each in items)
    if isinstance(value, list | tuple):
        return [_outline(each, depth - 1) for each in value]
    return re.sub(r"<.* at 0x\w+>", "", repr(value))
