"""Runs one SQL statement on one table, as a program of its own. It needs only the standard library.

SQLite's memory limit holds for a whole process, and one call of a function cannot be interrupted,
so a statement that ran in the trainer's process could not be bounded.
"""

import json
import resource
import signal
import sqlite3
import sys

ROWS_SHOWN = 200
_STEPS = 20_000_000
_CPU_SECONDS = 5
_HEAP_BYTES = 128 * 2**20
_VALUE_BYTES = 2**20
_CHARACTERS_ADDED = 2**20
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
_WRITING = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}
_BARRED_FUNCTIONS = {"load_extension", "fts3_tokenizer", "random", "randomblob"}
_FORBIDDEN = (
    "That is not allowed. You may read the table and insert, update or delete its rows, without "
    "random values. Each statement commits by itself."
)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def run(name: str, columns: list[str], rows: list[list[str]], query: str) -> dict[str, object]:
    database = sqlite3.connect(":memory:", isolation_level=None)
    database.text_factory = lambda data: data.decode(errors="replace")
    database.execute("PRAGMA temp_store = MEMORY")
    table, names = quoted(name), [quoted(column) for column in columns]
    database.execute(f"CREATE TABLE {table} ({', '.join(f'{n} TEXT' for n in names)})")
    database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(names))})", rows)
    # Its first use declares a virtual table, which the authorizer would take for a write.
    database.execute("SELECT * FROM pragma_table_info(?)", [name]).fetchall()
    room = sum(len(cell or "") + 1 for row in rows for cell in row) + _CHARACTERS_ADDED
    denied = []

    def authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
        if (
            action in _READING
            or (action in _WRITING and first == name)
            or (action == sqlite3.SQLITE_FUNCTION and second not in _BARRED_FUNCTIONS)
            or (action == sqlite3.SQLITE_PRAGMA and (first or "").lower() == "table_info")
        ):
            return sqlite3.SQLITE_OK
        denied.append(action)
        return sqlite3.SQLITE_DENY

    database.execute(f"PRAGMA hard_heap_limit = {_HEAP_BYTES + 4 * room}")
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _VALUE_BYTES)
    database.set_authorizer(authorize)
    database.set_progress_handler(lambda: 1, _STEPS)
    try:
        before = database.total_changes
        output = _shown(database.execute(query))
        if database.total_changes == before:
            return {"output": output or "0 row(s) changed."}
        output = output or f"{database.total_changes - before} row(s) changed."
        after = []
        cells = ", ".join(f"CAST({n} AS TEXT)" for n in names)
        for row in database.execute(f"SELECT {cells} FROM {table}"):
            after.append(row)
            if (room := room - sum(len(cell or "") + 1 for cell in row)) < 0:
                return {"error": "The statement adds too much data, so it was undone."}
        return {"output": output, "rows": after}
    except MemoryError:
        return {"error": "The statement needs too much memory."}
    except Exception as error:
        if denied:
            return {"error": _FORBIDDEN, "forbidden": True}
        return {
            "error": "The statement ran too long." if str(error) == "interrupted" else str(error)
        }


def _shown(cursor: sqlite3.Cursor) -> str:
    if cursor.description is None:
        return ""
    lines = [json.dumps([column[0] for column in cursor.description], ensure_ascii=False)]
    size = 0
    for row in cursor:
        if len(lines) > ROWS_SHOWN or size > _VALUE_BYTES:
            lines.append("(more rows follow)")
            break
        lines.append(json.dumps(row, ensure_ascii=False, default=repr))
        size += len(lines[-1])
    cursor.close()
    return "\n".join(lines if len(lines) > 1 else [*lines, "(no rows)"])


if __name__ == "__main__":
    # The soft limit has a signal of its own, which tells it from a kill by someone else.
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS + 5))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGXCPU, signal.SIG_DFL)
    json.dump(run(*json.load(sys.stdin)), sys.stdout)
