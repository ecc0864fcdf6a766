"""What is the same in every small family: finding its tasks, splitting and profiling them."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, Protocol, TypeVar

from harness_gym.envs.criteria import CheckedFamily, Draft, Profile
from harness_gym.storage.downloads import Dataset
from harness_gym.storage.json_files import read_bytes
from harness_space import Briefing, UsageError
from harness_space.errors import suggestion
from harness_space.hashing import stable_hash

Tasks = str | os.PathLike[str] | None
SPLITS = ("train", "test")


class SmallTask(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def subtype(self) -> str: ...

    @property
    def briefing(self) -> Briefing: ...

    @property
    def solution(self) -> Draft: ...


T = TypeVar("T", bound=SmallTask)


@dataclass(frozen=True)
class Selection:
    """`tasks=` taken apart. With no `path` it names the family's own data."""

    source: str
    path: Path | None
    part: str

    @classmethod
    def of(cls, tasks: Tasks, name: str, parts: Collection[str] = SPLITS) -> "Selection":
        if tasks is not None and not isinstance(tasks, str | os.PathLike):
            raise UsageError(f"tasks must be {name!r} or a path, not {tasks!r}")
        source = name if tasks is None else os.fspath(tasks)
        head, _, part = source.rpartition(":")
        if not head or part not in parts:
            head, part = source, ""
        if head == name and not isinstance(tasks, os.PathLike):
            return cls(source, None, part)
        path = Path(os.path.expanduser(head))
        if not head or not os.path.exists(path):
            hint = suggestion(source, [name, *(f"{name}:{each}" for each in parts)])
            raise UsageError(f"{source!r} is neither a path nor a source of tasks. {hint}")
        return cls(source, path, part)


class SmallFamily(CheckedFamily, Generic[T]):
    domain: ClassVar[str]
    is_code: ClassVar[bool] = False

    def __init__(
        self, selection: Selection, tasks: Iterable[T], test_ids: Collection[str] | None = None
    ) -> None:
        self.source = selection.source
        self._tasks: dict[str, T] = {}
        for task in tasks:
            if self._tasks.setdefault(task.id, task) is not task:
                raise UsageError(f"{self.source} has two tasks with the id {task.id!r}")
        self._test_ids = _fifth_of_each(self._tasks.values()) if test_ids is None else test_ids
        self.task_ids = [
            task_id
            for task_id in self._tasks
            if selection.part not in SPLITS or self._split(task_id) == selection.part
        ]

    def task(self, task_id: str) -> T:
        if task_id not in self._tasks:
            hint = suggestion(task_id, self.task_ids)
            raise UsageError(f"{self.source} has no task {task_id!r}. {hint}")
        return self._tasks[task_id]

    def profile(self, task_id: str) -> Profile:
        task = self.task(task_id)
        return Profile(
            self.domain,
            task.subtype,
            self._split(task_id),
            len(task.briefing.task.split()),
            self._resources(task),
            is_code=self.is_code,
            needs_evidence=not self.is_code,
        )

    def solution(self, task_id: str) -> Draft:
        return self.task(task_id).solution

    def task_content(self, task_id: str) -> bytes:
        return self.task(task_id).briefing.task.encode()

    def _resources(self, task: T) -> int:
        return len(task.briefing.tools)

    def _split(self, task_id: str) -> str:
        return "test" if task_id in self._test_ids else "train"


def _fifth_of_each(tasks: Iterable[SmallTask]) -> set[str]:
    """A fifth of each subtype, whatever the order of the file."""
    groups = defaultdict(list)
    for task in tasks:
        groups[task.subtype].append(task.id)
    held_out: set[str] = set()
    for ids in groups.values():
        ids.sort(key=lambda task_id: stable_hash("split", task_id))
        held_out.update(ids[: round(len(ids) / 5)])
    return held_out


def locate(path: Path | None, dataset: Dataset, name: str) -> Path:
    """The file `name` of the downloaded data set, or of a folder; or else `path` itself."""
    if path is None:
        if not (dataset.folder / name).is_file():
            raise UsageError(
                f"{dataset.name} is not downloaded. Run `harness-gym data get {dataset.name}`, "
                "or give the path of its data as tasks"
            )
        return dataset.folder / name
    if not path.is_dir():
        return path
    for candidate in (path / name, path / f"{name}.gz"):
        if candidate.is_file():
            return candidate
    raise UsageError(f"the folder {path} holds no {name}; give the path of the file itself")


def stored_as(name: str) -> Callable[[Path, Path], None]:
    """A data set's `unpack`, for a download that is one file, compressed or not."""

    def unpack(download: Path, folder: Path) -> None:
        (folder / name).write_bytes(read_bytes(download))

    return unpack
