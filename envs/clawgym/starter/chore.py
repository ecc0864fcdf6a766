"""What a kind of starter task produces."""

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
