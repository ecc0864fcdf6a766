"""Turns the `tasks` argument into a source of games."""

import os
import re
import warnings
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Protocol

from harness_gym.envs.alfworld.dataset import SPLITS, split_folder
from harness_gym.envs.alfworld.engines import Playable
from harness_gym.envs.alfworld.folders import FolderGames
from harness_gym.envs.alfworld.generator import GeneratedGame
from harness_gym.envs.alfworld.goals import TASK_TYPES, chosen_types
from harness_space import UsageError

TaskTypes = Iterable[str | int] | str | int | None

_GET = "`harness-gym data get alfworld`"
_GENERATED = re.compile(r"generated(?::([0-9]{1,7})(?::([0-9]{1,18}))?)?")
_DEFAULT_COUNT, _MAX_COUNT = 120, 1_000_000


class GameSource(Protocol):
    name: str
    ids: tuple[str, ...]

    def find(self, task_id: str) -> Playable: ...


class GeneratedGames:
    """`generated`, `generated:COUNT` or `generated:COUNT:SEED`. The types take turns."""

    def __init__(self, name: str, task_types: frozenset[str]) -> None:
        match = _GENERATED.fullmatch(name)
        if not match or not 1 <= int(match[1] or _DEFAULT_COUNT) <= _MAX_COUNT:
            raise UsageError(
                f"there is no source {name!r}; use 'generated', 'generated:COUNT' or "
                f"'generated:COUNT:SEED', with at most {_MAX_COUNT:,} games"
            )
        self.name = name
        self.ids = _generated_ids(int(match[1] or _DEFAULT_COUNT), int(match[2] or 0), task_types)

    def find(self, task_id: str) -> GeneratedGame:
        return GeneratedGame(task_id, task_id.partition("/")[2].partition("-")[0])


def open_source(tasks: str | os.PathLike[str] | None, task_types: TaskTypes = None) -> GameSource:
    types = chosen_types(task_types)
    if tasks is None:
        has_data = os.environ.get("ALFWORLD_DATA") or split_folder("train").is_dir()
        tasks = "alfworld:train" if has_data else "generated"
        if not has_data:
            _warn_of_generated()
    if not isinstance(tasks, str | os.PathLike):
        raise UsageError(f"tasks must be a source's name or a folder, not {tasks!r}")
    if isinstance(tasks, str) and tasks.partition(":")[0] == "generated":
        return GeneratedGames(tasks, types)
    if isinstance(tasks, str) and tasks.startswith("alfworld:"):
        return FolderGames(_official_folder(tasks), tasks, types)
    name = os.fspath(tasks)
    if not os.path.isdir(os.path.expanduser(name)):
        raise UsageError(
            f"tasks={name!r} is no folder. Give a folder of games, 'generated', "
            "'alfworld:train', 'alfworld:valid_seen' or 'alfworld:valid_unseen'."
        )
    return FolderGames(Path(name).expanduser().absolute(), name, types)


def _official_folder(name: str) -> Path:
    split = name.removeprefix("alfworld:")
    if split not in SPLITS:
        known = ", ".join(f"'alfworld:{each}'" for each in SPLITS)
        raise UsageError(f"there is no source {name!r}; use one of {known}")
    folder = split_folder(split)
    if not folder.is_dir():
        fix = f"Run {_GET}."
        if os.environ.get("ALFWORLD_DATA"):
            fix = f"Point ALFWORLD_DATA at the folder above json_2.1.1, or unset it and run {_GET}."
        raise UsageError(f"{name} needs {folder}, which is missing. {fix}")
    return folder


@lru_cache(maxsize=8)
def _generated_ids(count: int, seed: int, task_types: frozenset[str]) -> tuple[str, ...]:
    types = [each for each in TASK_TYPES if each in task_types]
    return tuple(
        f"generated-{seed}/{types[number % len(types)]}-{number // len(types)}"
        for number in range(count)
    )


@cache
def _warn_of_generated() -> None:
    warnings.warn(
        "ALFWorld's games are not downloaded, so these are generated games, not the official ones. "
        f"Run {_GET} for those, or give 'generated' as the tasks to silence this.",
        stacklevel=2,
    )
