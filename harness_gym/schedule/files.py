"""A schedule as JSON lines."""

import codecs
import io
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from harness_gym.envs.core.fingerprint import HASH_FORMAT
from harness_gym.schedule.schedule import Row
from harness_gym.storage.atomic_write import replacing
from harness_space import UsageError

_LONGEST_LINE = 1 << 20
_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_schedule(path: str | os.PathLike[str]) -> list[Row]:
    """Reads a training schedule.

    Args:
        path: A file that `harness-gym schedule` wrote.

    Returns:
        Its rows, with any keys that others have added.
    """
    rows = []
    try:
        with open(Path(path).expanduser(), "rb") as raw:
            start = raw.peek(4)
            encoding = next((e for m, e in _WIDE_MARKS.items() if start.startswith(m)), "utf-8-sig")
            with io.TextIOWrapper(raw, encoding) as file:
                for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
                    if not line.isspace():
                        rows.append(_row(line, f"{path}, line {number}"))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise UsageError(f"{path} is not UTF-8 text, so it is no schedule") from error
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
    if len(line) >= _LONGEST_LINE:
        raise UsageError(f"{place} has over {_LONGEST_LINE:,} characters; a line holds one row")
    try:
        # Joining workers' files can leave a byte-order mark at the start of any line.
        row = json.loads(line.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too deep or too long a number")
        raise UsageError(f"{place} is not valid JSON ({cause}); a line holds one row") from error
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
