"""A table as a value, and what a statement makes of it."""

import json
import signal
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import lru_cache

from harness_gym.envs.core.failures import Outage
from harness_gym.envs.dbbench import worker

Row = tuple[str | None, ...]
MAX_GROWTH = 4 * 2**20
"""Characters that an episode may add to its table."""


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]

    @property
    def size(self) -> int:
        return sum(len(cell or "") + 1 for row in self.rows for cell in row)


@dataclass(frozen=True)
class Executed:
    """After a failure, `table` is as it was."""

    table: Table
    output: str
    failed: bool = False
    forbidden: bool = False


# The episodes of a group, and a draft's check and grade, repeat the same statements.
@lru_cache(maxsize=64)
def execute(table: Table, query: str) -> Executed:
    finished = subprocess.run(
        [sys.executable, "-I", "-S", worker.__file__],
        input=json.dumps([table.name, table.columns, table.rows, query]).encode(),
        capture_output=True,
        start_new_session=True,
    )
    if -finished.returncode in (signal.SIGKILL, signal.SIGTERM):
        raise Outage("SQLite was killed from outside, perhaps for want of memory")
    if finished.returncode < 0:
        return Executed(table, "The statement ran too long.", failed=True)
    if finished.returncode:
        raise RuntimeError(f"SQLite failed: {finished.stderr.decode(errors='replace')[-300:]}")
    reply = json.loads(finished.stdout)
    if "error" in reply:
        return Executed(table, reply["error"], failed=True, forbidden="forbidden" in reply)
    if "rows" in reply:
        table = replace(table, rows=tuple(map(tuple, reply["rows"])))
    return Executed(table, reply["output"])
