"""Builds the checks that `checker.py` reads. None may hold in an untouched workspace."""

from typing import Any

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
