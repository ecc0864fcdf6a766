"""The file that a run appends its records to, and resumes from."""

import fcntl
import json
import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from harness_gym.rollouts.jobs import CollectionError, plain
from harness_gym.rollouts.reading import Line, parse, replaced_lines, scan
from harness_gym.rollouts.record import EpisodeRecord
from harness_space import UsageError


def encode(record: EpisodeRecord) -> bytes:
    """Escaped to ASCII, so that no text can hold a line break or be cut inside a character."""
    return json.dumps(record.to_dict(), separators=(",", ":"), default=plain).encode() + b"\n"


class RecordFile:
    """One run at a time holds it. Each record is one write, which outlives the process.

    `written_at` is when an earlier run last wrote to it, if that left any score.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if self.path.exists() and not self.path.is_file():
            raise UsageError(f"{self.path} is not a plain file; name one such as episodes.jsonl")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = threading.Lock()
        self._scored: dict[str, Line] = {}
        self._unscored: set[str] = set()
        self._has_replaced = False
        self._file = self.path.open("a+b", buffering=0)
        try:
            self._claim()
            modified = os.fstat(self._file.fileno()).st_mtime
            self._index()
            self.written_at = modified if self._scored else None
        except BaseException:
            self._file.close()
            raise

    def finished(self, job: str) -> EpisodeRecord | None:
        """The scored record that an earlier run left for this job."""
        line = self._scored.get(job)
        if line is None:
            return None
        return parse(os.pread(self._file.fileno(), line.end - line.start, line.start))

    def append(self, job: str, data: bytes) -> None:
        with self._lock:
            if not self._file.closed:
                self._write(data)
                self._has_replaced |= job in self._unscored

    def close(self) -> None:
        # Readers skip replaced lines anyway, so a full disk here loses nothing.
        with self._lock, self._file, suppress(OSError):
            os.fsync(self._file.fileno())
            if self._has_replaced:
                self._drop_replaced()

    def _claim(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.path.samestat(os.fstat(self._file.fileno()), self.path.stat()):
                raise BlockingIOError
        except BlockingIOError:
            raise UsageError(f"another run is writing {self.path}; wait for it to end") from None
        except OSError:
            # Some cluster file systems have no locks.
            pass

    def _index(self) -> None:
        end = 0
        with self.path.open("rb") as file:
            for line, record in scan(file, self.path):
                end = line.end
                self._has_replaced |= record.job in self._unscored
                if record.score is None:
                    self._unscored.add(record.job)
                else:
                    self._scored[record.job] = line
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

    def _drop_replaced(self) -> None:
        real = self.path.resolve()
        copy = real.with_name(f".{real.name}.tidying")
        try:
            with real.open("rb") as source, copy.open("wb") as target:
                shutil.copymode(real, copy)
                replaced = replaced_lines(source, self.path)
                source.seek(0)
                target.writelines(data for n, data in enumerate(source, 1) if n not in replaced)
                target.flush()
                os.fsync(target.fileno())
            copy.replace(real)
        finally:
            copy.unlink(missing_ok=True)
