"""Reads a user's tasks from Python values, or from a JSON, JSONL or CSV file."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import product, takewhile
from numbers import Integral
from pathlib import Path
from typing import Any

from harness_gym.storage.json_files import MAX_BYTES, json_values, read_text
from harness_space import UsageError

Task = dict[str, Any]
TaskSource = str | os.PathLike[str] | Iterable[Mapping[str, Any] | str]
_Placed = Iterator[tuple[str, Any]]

_OWN_KEYS = ("id", "prompt")
_OTHER_PROMPT_KEYS = ("input", "question")
_DELIMITERS = ",;\t"
_MOST_LINES_ABOVE = 20


def read_tasks(source: TaskSource) -> dict[str, Task]:
    """Each task by its id. One without an id is named after its place, from 1."""
    tasks: dict[str, Task] = {}
    for number, (place, given) in enumerate(_entries(source), 1):
        task = _checked(given, place)
        task_id = str(task.setdefault("id", f"task-{number}"))
        if tasks.setdefault(task_id, task) is not task:
            raise UsageError(f"{place}: another task already has the id {task_id!r}")
    if not tasks:
        raise UsageError(f"{source if is_path(source) else 'tasks'} holds no tasks")
    return tasks


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _entries(source: TaskSource) -> _Placed:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        text = read_text(path)
        is_table = {".csv", ".tsv"}.intersection(map(str.lower, path.suffixes[-2:]))
        return _table_rows(text, path) if is_table else _json_rows(text, path)
    if hasattr(source, "itertuples"):
        raise UsageError('tasks is a data frame; give its to_dict("records")')
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        kind = type(source).__name__
        raise UsageError(f"tasks must be a list of dicts or the path of a file, not a {kind}")
    return ((f"tasks[{index}]", task) for index, task in enumerate(source))


def _json_rows(text: str, path: Path) -> _Placed:
    for line, value in json_values(text, path):
        if isinstance(value, list):
            yield from ((f"{path}, item {n}", item) for n, item in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def _table_rows(text: str, path: Path) -> _Placed:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    lines = (text if text.strip() else "prompt").split("\n", _MOST_LINES_ABOVE + 1)
    above, delimiter, columns = _header(lines[: _MOST_LINES_ABOVE + 1], path)
    if twice := [name for name in columns if name and columns.count(name) > 1]:
        raise UsageError(f"{path} has two columns called {twice[0]!r}")
    is_spaced = f"{delimiter} " in lines[above]
    body = io.StringIO("\n".join(lines[above + 1 :]))
    rows = csv.reader(body, delimiter=delimiter, strict=True, skipinitialspace=is_spaced)
    line = first = above + 2
    try:
        for row in rows:
            place, line = f"{path}, line {line}", first + rows.line_num
            if not "".join(row).strip():
                continue
            if "".join(row[len(columns) :]).strip():
                raise UsageError(
                    f"{place}: it has {len(row)} cells, and there are {len(columns)} columns. "
                    f"Put quotes around a cell that holds {delimiter!r}"
                )
            cells = zip(columns, [*row, *[""] * len(columns)], strict=False)
            yield place, {name: cell for name, cell in cells if name}
    except csv.Error as error:
        raise UsageError(f"{path}, line {line}: a quote is out of place ({error})") from None


def _header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The first line that names the prompts' column: its index, its delimiter and its columns."""
    marks = f"\t{_DELIMITERS}" if ".tsv" in path.name.lower() else _DELIMITERS
    # A fence is no title, since its closing line would pass for a task.
    unfenced = list(takewhile(lambda each: not each.startswith("```"), lines))
    for names in (("prompt",), _OTHER_PROMPT_KEYS):
        for (index, line), mark in product(enumerate(unfenced), marks):
            columns = _columns(next(csv.reader([line], delimiter=mark, skipinitialspace=True), []))
            if any(column.lower() in names for column in columns):
                return index, mark, columns
    first = next(filter(None, lines), "")
    raise UsageError(
        f"{path} needs a column called prompt, input or question; its first line is {first[:200]!r}"
    )


def _columns(header: list[str]) -> list[str]:
    names = (name.strip() for name in header)
    return [name.lower() if name.lower() in _OWN_KEYS else name for name in names]


def _checked(given: Any, place: str) -> Task:
    if not isinstance(given, Mapping | str):
        raise UsageError(f"{place}: a task must be a dict or a prompt, not {type(given).__name__}")
    task = {"prompt": given} if isinstance(given, str) else dict(given)
    if "prompt" not in task:
        # Beside an instruction or a question, an input is only a part of the prompt.
        found = [key for key in task if str(key).lower() in (*_OTHER_PROMPT_KEYS, "instruction")]
        if len(found) != 1 or found[0].lower() not in _OTHER_PROMPT_KEYS:
            keys = ", ".join(map(repr, task)) or "none"
            raise UsageError(f"{place}: a task needs the key 'prompt'; its keys are {keys}")
        task["prompt"] = task[found[0]]
    if not isinstance(task["prompt"], str) or not task["prompt"].strip():
        raise UsageError(f"{place}: the prompt must be some text, not {task['prompt']!r:.80}")
    if task.get("id") in (None, ""):
        task.pop("id", None)
    elif isinstance(task["id"], bool) or not isinstance(task["id"], str | Integral):
        raise UsageError(f"{place}: the id must be text or a whole number, not {task['id']!r:.80}")
    return task
