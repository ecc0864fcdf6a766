"""`only=`, which limits an env to some of its tasks, and the file that lists them."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from harness_gym.storage import formats
from harness_gym.storage.atomic_write import write_atomically
from harness_gym.storage.json_files import read_text
from harness_space.errors import UsageError, suggestion

Only = str | os.PathLike[str] | Iterable[str] | None
"""The path of a task list, the ids themselves, or "all". None leaves out the unsound tasks."""

_HEADER = f"# {formats.TASK_LIST.name} "
_MOST_BYTES = 64 * 2**20


def write_task_list(path: Path, ids: Iterable[str]) -> Path:
    lines = [f"{_HEADER}{formats.TASK_LIST.version}", *ids]
    return write_atomically(path, "\n".join(lines) + "\n")


def listed_tasks(
    only: Only, known: Sequence[str], source: str, left_out: Collection[str] = ()
) -> list[str]:
    """In the order of `known`. `left_out` are played only when they are asked for."""
    if only is None:
        return [task for task in known if task not in left_out]
    if isinstance(only, str) and only == "all":
        return list(known)
    ids = set(known)
    if isinstance(only, str | os.PathLike):
        wanted, name = _read(Path(only).expanduser(), ids), os.fspath(only)
    elif isinstance(only, Iterable):
        wanted, name = list(map(str, only)), "only="
    else:
        raise UsageError(f"only must be a task list's path or some task ids, not {only!r}")
    for task in wanted:
        if task not in ids:
            hint = suggestion(task[:200], known)
            raise UsageError(f"{name} lists {task[:200]!r}, which {source} lacks. {hint}")
    if not (chosen := set(wanted)):
        raise UsageError(f"{name} lists no tasks")
    return [task for task in known if task in chosen]


def _read(path: Path, ids: set[str]) -> list[str]:
    # Joining lists can leave a byte-order mark at the start of any line.
    lines = [line.removeprefix("\ufeff") for line in read_text(path, _MOST_BYTES).splitlines()]
    if lines and lines[0].startswith(_HEADER):
        version = lines[0].removeprefix(_HEADER).strip()
        try:
            formats.TASK_LIST.check_version(int(version) if version.isdigit() else version)
        except ValueError as error:
            raise UsageError(f"the task list {path} cannot be read: {error}") from None
    tidy = (line if line in ids else line.strip() for line in lines)
    return [line for line in tidy if line in ids or (line and not line.startswith("#"))]
