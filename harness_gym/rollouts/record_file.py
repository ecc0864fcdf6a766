"""The file that a run appends its records to, and resumes from."""

import json
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from harness_gym.rollouts.failure_limit import BrokenScorer, ScorerWatch
from harness_gym.rollouts.jobs import CollectionError, plain
from harness_gym.rollouts.record import EpisodeRecord
from harness_gym.rollouts.record_lines import (
    Line,
    damaged,
    parse,
    parse_heading,
    replaced_lines,
    scan,
)
from harness_gym.rollouts.shared_tools import SharedTools
from harness_space import UsageError


def encode(record: EpisodeRecord) -> bytes:
    return _line(record.to_dict())


def _line(data: dict[str, Any]) -> bytes:
    """Escaped to ASCII, so that no text can hold a line break or be cut inside a character."""
    return json.dumps(data, separators=(",", ":"), default=plain).encode() + b"\n"


@dataclass(frozen=True, eq=False)
class Provenance:
    """All that a resume must know of a score. The scores that share one share the object."""

    source: str
    harness: str
    settings: dict[str, Any]
    scored_by: str


class RecordFile:
    """Its holder must have the lock. Each record is one write, which outlives the process.

    Opening it reads only the records' headings. `tasks` has the source, the id and the digest of
    each scored task. With `shares_tools`, new records do not repeat an earlier one's tools.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.shares_tools = path, False
        self._lock = threading.Lock()
        self._open()

    def _open(self) -> None:
        self._scored: dict[str, tuple[Line, Provenance]] = {}
        self.tasks: set[tuple[str, str, str]] = set()
        self._unscored: set[str] = set()
        self._kept: dict[str, EpisodeRecord] = {}
        self._has_replaced = False
        self._scorer, self._shared = ScorerWatch(), SharedTools()
        self._file = self.path.open("a+b", buffering=0)
        try:
            self._index()
        except BaseException:
            self._file.close()
            raise

    @property
    def has_scores(self) -> bool:
        """From earlier runs."""
        return bool(self._scored)

    def is_scored(self, job: str) -> bool:
        return job in self._scored

    def failed_before(self, job: str) -> bool:
        return job in self._unscored

    def provenance(self, jobs: Iterable[str] | None = None) -> list[Provenance]:
        """Each once, for the scores that earlier runs left for these jobs, or else for any."""
        chosen = self._scored if jobs is None or not self._scored else filter(self.is_scored, jobs)
        return list(dict.fromkeys(self._scored[job][1] for job in chosen))

    def finished(self, job: str) -> EpisodeRecord:
        """The scored record that an earlier run left for this job."""
        if job in self._kept:
            return self._kept[job]
        line, _ = self._scored[job]
        data = os.pread(self._file.fileno(), line.end - line.start, line.start)
        try:
            return parse(data, self._shared)
        except ValueError as error:
            raise damaged(self.path, line.number, error) from None

    def all_finished(self) -> list[EpisodeRecord]:
        """They stay in memory, so that none is read again."""
        self._kept = {job: self.finished(job) for job in self._scored}
        return list(self._kept.values())

    def append(self, record: EpisodeRecord) -> None:
        """Raises `BrokenScorer`, and keeps no more, if scoring failed on all the first episodes."""
        stored = record.to_dict()
        # No line may lean on one that can go: an unscored try, or a zero of a broken scorer.
        is_sharing = self.shares_tools and record.score is not None and self._scorer.has_worked
        try:
            data = _line(stored := self._shared.shortened(stored) if is_sharing else stored)
        except (TypeError, ValueError) as error:
            raise UsageError(f"a record's `sampling` or `evidence` is not JSON: {error}") from None
        with self._lock:
            if not self._file.closed:
                if not self._scorer.has_worked:
                    self._watch(parse_heading(data, self._shared))
                self._write(data)
                self._has_replaced |= record.job in self._unscored
                if is_sharing and "tools" in stored:
                    self._shared.restored(json.loads(data))

    def amend(self, change: Callable[[EpisodeRecord], None]) -> None:
        """Rewrites every record, or none."""

        def changed(source: BinaryIO) -> Iterator[bytes]:
            for _, record in scan(source, self.path, parse):
                change(record)
                yield encode(record)

        self._rewrite(changed)
        self._file.close()
        self._open()

    def close(self) -> None:
        # Readers skip replaced lines anyway, so a full disk here loses nothing.
        with self._lock, self._file, suppress(OSError):
            os.fsync(self._file.fileno())
            if self._has_replaced:
                self._rewrite(self._without_replaced)

    def _watch(self, heading: EpisodeRecord) -> None:
        try:
            self._scorer.note(heading)
        except BrokenScorer:
            # No score in the file is real, so a rerun after the fix starts afresh.
            self._file.truncate(0)
            self._scored.clear()
            raise

    def _index(self) -> None:
        end = 0
        known: dict[str, Provenance] = {}
        with self.path.open("rb") as file:
            for line, heading in scan(file, self.path, parse_heading, self._shared):
                end = line.end
                # Joined files can begin with twenty failures, and hold real scores after them.
                self._scorer.has_worked |= heading.score is not None and not heading.scorer_failed
                with suppress(BrokenScorer):
                    self._scorer.note(heading)
                self._has_replaced |= heading.job in self._unscored
                if heading.score is None:
                    self._unscored.add(heading.job)
                else:
                    own = Provenance(
                        heading.source, heading.harness, heading.settings, heading.scored_by
                    )
                    self._scored[heading.job] = line, known.setdefault(repr(own), own)
                    self.tasks.add((heading.source, heading.task, heading.task_digest))
        self._file.truncate(end)
        if end and os.pread(self._file.fileno(), 1, end - 1) != b"\n":
            self._write(b"\n")

    def _write(self, data: bytes) -> None:
        size = self._file.seek(0, os.SEEK_END)
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(size)
            raise CollectionError(
                f"{self.path} cannot be written: {error.strerror}. The records in it are whole; "
                "make room, and run again to resume."
            ) from None

    def _without_replaced(self, source: BinaryIO) -> Iterator[bytes]:
        replaced = replaced_lines(source, self.path)
        source.seek(0)
        return (data for number, data in enumerate(source, 1) if number not in replaced)

    def _rewrite(self, lines_from: Callable[[BinaryIO], Iterable[bytes]]) -> None:
        real = self.path.resolve()
        copy = real.with_name(f".{real.name}.tidying")
        try:
            with real.open("rb") as source, copy.open("wb") as target:
                shutil.copymode(real, copy)
                target.writelines(lines_from(source))
                target.flush()
                os.fsync(target.fileno())
            copy.replace(real)
        finally:
            copy.unlink(missing_ok=True)
