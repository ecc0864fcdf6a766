"""The trajectory log: an SQLite file with one row for each episode."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, Json, StrictFloat, StrictInt

from harness_gym.controllers.levers.configuration import COUNT, VALUES, Levers
from harness_gym.controllers.levers.reward import TERMS
from harness_gym.rollouts import CollectionError, EpisodeRecord
from harness_gym.storage import formats
from harness_gym.storage.json_files import validated
from harness_space import UsageError
from harness_space.text import encodable

APPLICATION_ID = int.from_bytes(b"HGLv")
_LARGEST = 10**12
_COLUMNS = {
    **{"run_id": "TEXT", "phase": "TEXT", "episode": "INTEGER", "seed": "INTEGER"},
    **dict.fromkeys(("optimiser", "model", "domain", "task_id", "split", "timestamp"), "TEXT"),
    **{"features": "TEXT", "action": "INTEGER"},
    **{lever: "INTEGER" if lever == "max_steps" else "TEXT" for lever in VALUES},
    **dict.fromkeys(("probability", *TERMS), "REAL"),
    **{"weights": "TEXT", "reward": "REAL", "tokens_estimated": "INTEGER", "cache_hit": "INTEGER"},
    **dict.fromkeys(("end_reason", "error", "raw_outputs"), "TEXT"),
}

Row = dict[str, Any]
_Number = Annotated[StrictFloat, Field(ge=-_LARGEST, le=_LARGEST)]


class TrajectoryLog:
    """Writes levers episodes to SQLite, and commits each row as it is added.

    Args:
        path: The file.
        run_id: The run's name. Runs may share a file if their names differ.
        optimiser: The optimiser's name, for every row.
        model: The model's name, for every row.
    """

    def __init__(
        self, path: str | os.PathLike[str], run_id: str, optimiser: str = "", model: str = ""
    ) -> None:
        self.path = Path(path)
        self._run = {"run_id": run_id, "optimiser": optimiser, "model": model}
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"{self.path} cannot be written: {error.strerror}") from None
        with _opened(self.path, "rwc") as database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                columns = ", ".join(f"{name} {kind}" for name, kind in _COLUMNS.items())
                key = "UNIQUE (run_id, phase, episode)"
                database.execute(f"CREATE TABLE episodes ({columns}, {key})")
                database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                database.execute(f"PRAGMA user_version = {formats.LEVERS_LOG.version}")
            _check(database, self.path)

    def add(
        self, record: EpisodeRecord, episode: int, probability: float, phase: str = "search"
    ) -> None:
        """An episode that is there already stays, unless it was unscored."""
        levers, evidence = Levers.of(record.harness), record.evidence
        row = {
            **self._run,
            **{"phase": phase, "episode": episode, "seed": record.seed, "task_id": record.task},
            **{name: evidence.get(name) for name in ("domain", "split")},
            **{name: evidence.get(name) for name in ("tokens_estimated", "cache_hit")},
            **{name: json.dumps(evidence.get(name)) for name in ("features", "weights")},
            **{lever: getattr(levers, lever) for lever in VALUES},
            **{term: record.terms.get(term) for term in TERMS},
            **{"action": levers.index, "probability": probability, "reward": record.reward},
            "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
            "end_reason": record.end_reason,
            "error": encodable(record.error),
            "raw_outputs": json.dumps([step.reply for step in record.steps]),
        }
        same = "run_id = :run_id AND phase = :phase AND episode = :episode"
        values = ", ".join(f":{name}" for name in _COLUMNS)
        try:
            with _opened(self.path, "rw") as database:
                database.execute(f"DELETE FROM episodes WHERE {same} AND reward IS NULL", row)
                database.execute(f"INSERT OR IGNORE INTO episodes VALUES ({values})", row)
        except UsageError as error:
            raise CollectionError(str(error)) from None


def read_log(path: str | os.PathLike[str]) -> list[Row]:
    """Reads the log that a levers run keeps.

    Args:
        path: A `log.sqlite`, or the run's folder.

    Returns:
        A dict for each scored episode, oldest first, without the model's raw outputs.
    """
    path = Path(path)
    if path.is_dir():
        path /= "log.sqlite"
    if not path.is_file():
        raise UsageError(f"there is no file {path}")
    names = ", ".join(name for name in _COLUMNS if name != "raw_outputs")
    # Only a writer can undo a row that a crash left half written. A protected file still opens.
    with _opened(path, "rw") as database:
        _check(database, path)
        query = f"SELECT rowid, {names} FROM episodes WHERE reward IS NOT NULL ORDER BY rowid"
        return [_parsed(dict(row), path) for row in database.execute(query)]


def _parsed(row: Row, path: Path) -> Row:
    place = f"{path}, row {row.pop('rowid')}"
    checked = validated({**row, "terms": {name: row[name] for name in TERMS}}, _Checked, place)
    return row | {"features": checked.features, "weights": checked.weights}


class _Checked(BaseModel):
    """The columns that replay computes with."""

    features: Json[list[Annotated[StrictFloat, Field(ge=0, le=1)]]]
    weights: Json[dict[str, Any]]
    reward: _Number
    terms: dict[str, _Number]
    action: StrictInt = Field(ge=0, lt=COUNT)
    probability: StrictFloat = Field(ge=1 / _LARGEST, le=1)


def _check(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise UsageError(f"{path} is not a trajectory log")
    try:
        formats.LEVERS_LOG.check_version(database.execute("PRAGMA user_version").fetchone()[0])
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


@contextmanager
def _opened(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    address = f"{path.resolve().as_uri()}?mode={mode}"
    try:
        with closing(sqlite3.connect(address, timeout=30, uri=True)) as database, database:
            database.row_factory = sqlite3.Row
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise UsageError(f"{path} cannot be used as a trajectory log: {error}") from None
