"""What a kind of starter task produces, and the checks in it. None may hold before any work."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from harness_space import ToolCall


@dataclass(frozen=True)
class TaskTemplate:
    """`checks` are the data that `checker.py` reads; `solution` has a call for each turn."""

    prompt: str
    files: dict[str, str]
    checks: dict[str, dict[str, Any]]
    solution: Sequence[ToolCall]
    pages: dict[str, str] = field(default_factory=dict)


def bash(command: str) -> ToolCall:
    return ToolCall("execute_bash", {"command": command})


def python(code: str) -> ToolCall:
    return ToolCall("execute_python", {"code": code})


def editor(command: str, path: str, **arguments: Any) -> ToolCall:
    return ToolCall("file_editor", {"command": command, "path": path, **arguments})


def view(path: str) -> ToolCall:
    return editor("view", path)


def write_json(path: str, value: object) -> ToolCall:
    return editor("create", path, file_text=json.dumps(value, indent=2) + "\n")


def search(query: str) -> ToolCall:
    return ToolCall("search", {"query": query})


def fetch(url: str) -> ToolCall:
    return ToolCall("web_fetch", {"url": url})


def lines(*rows: object) -> str:
    """A file's text. A row that is a tuple is joined with commas."""
    joined = (",".join(map(str, row)) if isinstance(row, tuple) else row for row in rows)
    return "".join(f"{row}\n" for row in joined)


Check = dict[str, Any]


def json_at(path: str, *keys: str | int, equals: object) -> Check:
    return {"read": "json_value", "path": path, "keys": keys, "equals": equals}


def json_fields(path: str, expected: dict[str, Any]) -> dict[str, Check]:
    """A check for each key of a JSON object."""
    return {key: json_at(path, key, equals=value) for key, value in expected.items()}


def text_is(path: str, expected: str, *also: Check) -> Check:
    return {"read": "text", "path": path, "equals": expected.strip(), "also": also}


def line_is(path: str, index: int, expected: str) -> Check:
    return {"read": "line", "path": path, "index": index, "equals": expected}


def column_is(path: str, column: str, expected: list[str]) -> Check:
    return {"read": "csv_column", "path": path, "column": column, "equals": expected}


def absent(path: str) -> Check:
    return {"read": "exists", "path": path, "equals": False}


def archived(path: str, expected: object, member: str | None = None) -> Check:
    chosen = {} if member is None else {"member": member}
    return {"read": "archive", "path": path, "equals": expected, **chosen}


def prints(argv: list[str], expected: str, stdin: str = "") -> Check:
    return {"read": "output", "argv": argv, "stdin": stdin, "equals": expected}


def evaluates(module: str, expression: str, expected: object) -> Check:
    return prints(
        ["python3", "-c", f"from {module} import *; print(repr({expression}))"], repr(expected)
    )
