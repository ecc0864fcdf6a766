"""Notices that a rerun would reuse scores from before its tasks were edited."""

import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness_gym.storage.ignored_files import may_hold_tasks

_looked_at: set[tuple[str, Path]] = set()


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
