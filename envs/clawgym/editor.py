"""The file tool: view, create, str_replace and insert."""

import re
from typing import Any

from harness_gym.envs.sandbox.sandbox import Files
from harness_space import ToolResult
from harness_space.text import clip
from harness_space.tools.passages import line_end_at, replace_passage, with_line_end

MAX_FILE_BYTES = 16 * 2**20
_NEEDS = {
    "view": (),
    "create": ("file_text",),
    "str_replace": ("old_str",),
    "insert": ("insert_line", "new_str"),
}


def edit(files: Files, arguments: dict[str, Any]) -> ToolResult:
    operation, path = arguments["command"], arguments["path"]
    if missing := tuple(name for name in _NEEDS[operation] if name not in arguments):
        return ToolResult(missing=missing)
    try:
        if operation == "view":
            return ToolResult(_view(files, path, arguments.get("view_range")))
        if operation == "create":
            files.write(path, arguments["file_text"])
            return ToolResult(f"Wrote {path}.")
        text, new = files.read(path, MAX_FILE_BYTES), arguments.get("new_str", "")
        if operation == "str_replace":
            files.write(path, replace_passage(text, arguments["old_str"], new))
        else:
            files.write(path, _inserted(text, arguments["insert_line"], new))
        return ToolResult(f"Edited {path}.")
    except OSError as error:
        return ToolResult(f"Error: {clip(path, 300)}: {error.strerror}.", 1)
    except ValueError as error:
        return ToolResult(f"Error: {clip(path, 300)}: {error}.", 1)


def _view(files: Files, path: str, span: list[int] | None) -> str:
    try:
        lines = _lines(files.read(path, MAX_FILE_BYTES))
    except IsADirectoryError:
        listing = sorted(files.tree(path, max_depth=2, max_entries=2000))
        return "\n".join(listing) or "(The folder is empty.)"
    if not lines:
        return "(The file is empty.)"
    if span and len(span) != 2:
        raise ValueError("the lines to show must be two numbers, the first and the last")
    first, last = span or (1, -1)
    if not 1 <= first <= len(lines) or (last != -1 and last < first):
        raise ValueError(f"the file has lines 1 to {len(lines)}, not {first} to {last}")
    shown = lines[first - 1 : None if last == -1 else last]
    return "".join(f"{number:6}\t{line}" for number, line in enumerate(shown, first))


def _inserted(text: str, after: int, new: str) -> str:
    lines = _lines(text)
    if not 0 <= after <= len(lines):
        raise ValueError(f"there is no line {after}; the file has {len(lines)}")
    before = "".join(lines[:after])
    addition = "\n" * (bool(before) and not before.endswith("\n")) + new.removesuffix("\n") + "\n"
    addition = with_line_end(addition, line_end_at(text, max(len(before) - 1, 0)))
    return before + addition + "".join(lines[after:])


def _lines(text: str) -> list[str]:
    """Split at line feeds alone, so that numbers agree with those of grep and sed."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)
