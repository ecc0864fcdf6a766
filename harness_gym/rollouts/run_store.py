"""What every run keeps on disk, and the one check that a rerun is the same run."""

import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from harness_gym.rollouts.record_file import RecordFile
from harness_gym.rollouts.settings import RunSettings, differences
from harness_gym.storage.formats import Format
from harness_gym.storage.ignored_files import may_hold_tasks
from harness_gym.storage.json_files import read_stamped, write_json
from harness_gym.storage.locks import locked
from harness_space import UsageError

# Raise this with each release in which the same replies can earn another score.
_LAST_CORRECTION = "0.3.1"

_looked_at: set[tuple[str, Path]] = set()


class RunStore:
    """One process at a time holds it. `path` is the run's main file, which need not exist yet.

    A run's identity stands in each of its records, in a manifest in its folder, or in both.
    """

    def __init__(self, path: str | os.PathLike[str], lock: bool = True) -> None:
        self.path = Path(path)
        self.folder = run_folder(self.path.parent)
        self._warned: set[str] = set()
        self._held = ExitStack()
        if self.path.exists() and not self.path.is_file():
            raise UsageError(f"{self.path} is not a plain file; name one such as episodes.jsonl")
        if lock:
            try:
                self._held.enter_context(locked(self.path))
            except OSError as error:
                cause = f"{self.folder} cannot be used as a folder: {error.strerror}"
                raise UsageError(cause) from None

    @cached_property
    def records(self) -> RecordFile:
        return self._held.enter_context(closing(RecordFile(self.path)))

    def claim(
        self,
        manifest: str,
        format: Format,
        identity: Mapping[str, Any],
        has_results: bool,
        write: bool = True,
    ) -> bool:
        """Refuses another run's results. Returns whether a manifest vouched for those here."""
        earlier = read_stamped(self.folder / manifest, format)
        if has_results and earlier is not None:
            self.refuse_changes(differences(earlier, identity))
        if write and earlier != identity:
            write_json(self.folder / manifest, format.stamped(dict(identity)))
        return earlier is not None

    def check_records(self, settings: RunSettings, jobs: Iterable[str] | None = None) -> None:
        """Refuses settings that differ from those of the jobs' scores, or else of any score."""
        for scored in self.records.provenance(jobs):
            self.refuse_changes(settings.changes_since(scored))
            for doubt in (_correction_since(scored.scored_by), settings.code_change_since(scored)):
                if doubt and doubt not in self._warned:
                    self._warned.add(doubt)
                    warnings.warn(f"{self.path} holds {doubt}", stacklevel=2)

    def refuse_changes(self, changes: Collection[str]) -> None:
        if changes:
            raise UsageError(
                f"{self.path} holds a run with other settings ({'; '.join(changes)}). "
                "Use the same settings to resume it, or write somewhere else."
            )

    def close(self) -> None:
        self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def run_folder(given: str | os.PathLike[str]) -> Path:
    folder = Path(given)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; name a folder")
    return folder


def _correction_since(scored_by: str) -> str:
    """Empty if that version scores as this one does."""
    if _numbers(scored_by) >= _numbers(_LAST_CORRECTION):
        return ""
    return (
        f"episodes that harness-gym {scored_by} scored, and {_LAST_CORRECTION} corrected how "
        "episodes are scored (see CHANGELOG.md). They are kept as they are; for scores that can "
        "be compared, write a new run somewhere else."
    )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,9}", version)]


def warn_of_edited_tasks(tasks: object, records: Path, written_at: float) -> None:
    """Only a warning, since a copy has new times too. A process looks once: a corpus is large."""
    if not isinstance(tasks, str | os.PathLike):
        return
    top = os.path.expanduser(tasks)
    if (top, records) in _looked_at:
        return
    _looked_at.add((top, records))
    for path in _files(top, skipped=records.parent.resolve()):
        with suppress(OSError):
            if os.path.getmtime(path) > written_at:
                warnings.warn(
                    f"{path} is newer than {records}, whose scores are reused as they stand. "
                    "If a task that was played has changed, write somewhere else.",
                    stacklevel=2,
                )
                return


def _files(top: str, skipped: Path) -> Iterator[str]:
    yield from filter(os.path.isfile, [top])
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = filter(may_hold_tasks, subfolders)
        if Path(folder).resolve() != skipped:
            yield from (os.path.join(folder, name) for name in names if may_hold_tasks(name))
