"""Reads files of episode records: JSON lines, one record a line."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from harness_gym.rollouts.record import EpisodeRecord
from harness_gym.rollouts.shared_tools import SharedTools
from harness_gym.storage import formats
from harness_gym.storage.json_lines import numbered_lines, parse_line
from harness_space import UsageError

EPISODES = "episodes.jsonl"
_OPENING = b'{"format":"%s"' % formats.EPISODE.name.encode()


@dataclass(slots=True)
class Line:
    number: int
    start: int
    end: int


def read_records(path: str | os.PathLike[str]) -> Iterator[EpisodeRecord]:
    """Reads stored episodes, even while a run is writing them.

    It leaves out a last line that a crash cut short, and unscored tries at a job that was played
    again.

    Args:
        path: A file of records, or an evaluation's folder.

    Returns:
        Each episode once, in the order written, with one in memory at a time.
    """
    return _current_records(records_file(path))


def records_file(given: str | os.PathLike[str]) -> Path:
    """The file itself, or the one in a run's folder."""
    path = Path(given).expanduser()
    if (path / EPISODES).is_file():
        return path / EPISODES
    if not path.is_file():
        cause = (
            f"is a folder with no {EPISODES}"
            if path.is_dir()
            else "does not exist or is not a plain file"
        )
        raise UsageError(f"{path} {cause}; name a .jsonl file of episode records")
    return path


def _current_records(path: Path) -> Iterator[EpisodeRecord]:
    with path.open("rb") as file:
        # An unscored try may yet be replaced, so only a file that has one is read twice.
        replaced: set[int] | None = None
        for line, record in scan(file, path, parse):
            if record.score is None and record.job:
                if replaced is None:
                    replaced = replaced_lines(file, path)
                    file.seek(line.end)
                if line.number in replaced:
                    continue
            yield record


def replaced_lines(file: BinaryIO, path: Path) -> set[int]:
    """The numbers of the lines that hold an unscored try at a job with a later record."""
    unscored: dict[str, int] = {}
    replaced = set()
    for line, heading in scan(file, path, parse_heading):
        if heading.job in unscored:
            replaced.add(unscored.pop(heading.job))
        if heading.score is None and heading.job:
            unscored[heading.job] = line.number
    return replaced


def scan(
    file: BinaryIO,
    path: Path,
    read: Callable[[bytes, SharedTools], EpisodeRecord],
    shared: SharedTools | None = None,
) -> Iterator[tuple[Line, EpisodeRecord]]:
    """Every whole record from the file's start, with its place."""
    shared = shared or SharedTools()
    for number, start, data in numbered_lines(file, path):
        try:
            record = read(data, shared)
        except ValueError as error:
            if _is_cut_short(data, error):
                return
            raise damaged(path, number, error) from None
        yield Line(number, start, start + len(data)), record


def damaged(path: Path, number: int, error: ValueError) -> UsageError:
    return UsageError(f"{path}, line {number}: {error}")


def parse_heading(data: bytes, shared: SharedTools) -> EpisodeRecord:
    """A record without its transcript, which in a line as we write it lies between two keys."""
    start, end = data.find(b',"terms":'), data.rfind(b',"job":"')
    if data.startswith(_OPENING) and data.endswith(b"}\n") and 0 < start < end:
        with suppress(ValueError):
            return parse(data[:start] + data[end:], shared)
    return parse(data, shared)


def parse(data: bytes, shared: SharedTools) -> EpisodeRecord:
    return EpisodeRecord.from_dict(shared.restored(parse_line(data)))


def _is_cut_short(data: bytes, error: ValueError) -> bool:
    """Only the start of a line of ours counts, so that nobody else's file is ever trimmed."""
    # After a power cut, a file may end in zeros.
    is_ours = _OPENING.startswith(data.rstrip(b"\0")[: len(_OPENING)])
    # Extra data follows a whole record, as in a file whose lines end in carriage returns.
    cause = error.__cause__
    is_partial = isinstance(cause, json.JSONDecodeError) and cause.msg != "Extra data"
    return is_ours and is_partial and not data.endswith(b"\n")
