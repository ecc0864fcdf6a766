"""A schedule as JSON lines."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from harness_gym.envs.core.fingerprint import HASH_FORMAT
from harness_gym.schedule.schedule import Row
from harness_gym.storage.atomic_write import replacing
from harness_gym.storage.json_files import read_text
from harness_gym.storage.json_lines import parse_line
from harness_space import UsageError


def read_schedule(path: str | os.PathLike[str]) -> list[Row]:
    """Reads a training schedule.

    Args:
        path: A file that `harness-gym schedule` wrote.

    Returns:
        Its rows, with any keys that others have added.
    """
    lines = enumerate(read_text(Path(path).expanduser()).split("\n"), 1)
    rows = [_row(line, f"{path}, line {number}") for number, line in lines if line.strip()]
    if not rows:
        raise UsageError(f"{path} holds no rows; make it with `harness-gym schedule`")
    return rows


def write_rows(rows: Iterable[Row], file: TextIO) -> int:
    """Returns the number of rows written."""
    written = 0
    for row in rows:
        file.write(json.dumps(row) + "\n")
        written += 1
    return written


def save_rows(rows: Iterable[Row], path: Path) -> int:
    """Writes a file whole or not at all: half a schedule would look like a short one."""
    try:
        if path.exists() and not path.is_file():
            with path.open("w", encoding="utf-8") as stream:
                return write_rows(rows, stream)
        with replacing(path) as file:
            return write_rows(rows, file)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from error


def _row(line: str, place: str) -> Row:
    try:
        row = parse_line(line)
    except ValueError as error:
        raise UsageError(f"{place}: {error}") from None
    if not isinstance(row, dict):
        raise UsageError(f"{place} is not a schedule row: it must be a JSON object")
    for key in ("step", "seed"):
        # A table library may have turned 3 into 3.0.
        if isinstance(row.get(key), float) and row[key].is_integer():
            row[key] = int(row[key])
        if type(row.get(key)) is not int or row[key] < 0:
            raise UsageError(f"{place} needs a {key!r} that is a whole number of at least 0")
    for key in ("task", "harness", "hash"):
        if not isinstance(row.get(key), str) or not row[key]:
            raise UsageError(f"{place} needs a {key!r} that is text")
    if not HASH_FORMAT.fullmatch(row["hash"]):
        raise UsageError(
            f"{place} has a hash that is damaged or comes from a later harness-gym; "
            "make the schedule again"
        )
    return row
