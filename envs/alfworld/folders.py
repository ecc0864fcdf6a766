"""Finds the games in a folder."""

import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from harness_gym.envs.alfworld.files import GAME_FILE, MAX_BYTES, GameFile
from harness_gym.envs.alfworld.goals import TASK_TYPES
from harness_gym.storage.ignored_files import may_hold_tasks
from harness_space import UsageError

_UNSOLVABLE = re.compile(rb'"solvable"\s*:\s*(?:false|null)')
# ALFRED has these tasks, and ALFWorld leaves them out.
_UNSUPPORTED = re.compile(
    r"(?:^|/)(?:pick_and_place_with_movable_recep-|(?:pick|look)_\w+-\w+Sliced-)"
)
_NAMED_TYPE = re.compile(rf"(?:^|/)({'|'.join(TASK_TYPES)})-[^/]*(?:/[^/]+)?$")
_KEPT_LISTINGS = 16
_CLOCK_TICK_NS = 2_000_000_000


@dataclass(frozen=True, slots=True)
class _Listing:
    ids: tuple[str, ...]
    stamps: dict[str, int]

    def is_current(self) -> bool:
        try:
            return all(os.stat(path).st_mtime_ns == then for path, then in self.stamps.items())
        except OSError:
            return False


# A listing reads every game, and a trainer may make a thousand envs on one folder.
_listings: dict[Path, _Listing] = {}


class FolderGames:
    """Each folder with a `game.tw-pddl` is a task, but for those that ALFWorld itself skips."""

    def __init__(self, root: Path, name: str, task_types: frozenset[str]) -> None:
        self.name, self._root = name, str(root)
        self.ids = game_folders(root)
        if not self.ids:
            raise UsageError(f"{root} holds no solvable {GAME_FILE}, at any depth")
        if len(task_types) < len(TASK_TYPES):
            self.ids = tuple(each for each in self.ids if self._type_of(each) in task_types)
        if not self.ids:
            raise UsageError(f"{root} holds no game of type {' or '.join(sorted(task_types))}")

    def find(self, task_id: str) -> GameFile:
        return GameFile.at(f"{self._root}/{task_id}/{GAME_FILE}")

    def _type_of(self, task_id: str) -> str:
        named = _NAMED_TYPE.search(task_id)
        return named[1] if named else self.find(task_id).game().goal.task_type


def game_folders(root: Path) -> tuple[str, ...]:
    known = _listings.get(root)
    if known and known.is_current():
        return known.ids
    began = time.time_ns()
    try:
        listing = _list(root)
    except OSError as error:
        raise UsageError(f"{error.filename or root} cannot be read: {error.strerror}") from error
    # A file that has only just changed could change again without a new time stamp.
    if max(listing.stamps.values()) < began - _CLOCK_TICK_NS:
        if len(_listings) >= _KEPT_LISTINGS:
            _listings.clear()
        _listings[root] = listing
    return listing.ids


def _list(root: Path) -> _Listing:
    ids, stamps, seen = [], {}, set()
    waiting = [(str(root), "")]
    while waiting:
        folder, relative = waiting.pop()
        status = os.stat(folder)
        # Links are followed, but not round in a circle.
        if (status.st_dev, status.st_ino) in seen:
            continue
        seen.add((status.st_dev, status.st_ino))
        stamps[folder] = status.st_mtime_ns
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name, reverse=True)
        for entry in entries:
            if entry.name == GAME_FILE:
                stamps[entry.path] = entry.stat().st_mtime_ns
                if not _UNSUPPORTED.search(relative) and not _is_marked_unsolvable(entry):
                    ids.append(relative.removesuffix("/") or ".")
            elif may_hold_tasks(entry.name) and entry.is_dir():
                waiting.append((entry.path, f"{relative}{entry.name}/"))
    return _Listing(tuple(sorted(ids)), stamps)


def _is_marked_unsolvable(entry: os.DirEntry[str]) -> bool:
    """A damaged file stays in the list, so that it gets an error instead of going missing."""
    if not entry.is_file():
        return False
    with open(entry.path, "rb") as file:
        raw = file.read(min(entry.stat().st_size, MAX_BYTES))
    return bool(_UNSOLVABLE.match(raw, max(0, raw.rfind(b'"solvable"'))))
