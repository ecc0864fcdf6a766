"""What a kind of starter task produces."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from harness_space import ToolCall


@dataclass(frozen=True)
class Chore:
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
