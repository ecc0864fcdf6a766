"""Carries out a patch with the calls that a space gives for reading, writing and deleting."""

import posixpath
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from harness_space.calls import ToolCall, ToolResult
from harness_space.templates import render_call
from harness_space.tools.patches import BadPatch, apply_hunks, read_patch

if TYPE_CHECKING:
    from harness_space.config.settings import PatchCalls

Call = Callable[[ToolCall], ToolResult]
Writes = list[tuple[ToolCall, ToolResult]]

_LINE_NUMBER = re.compile(r"^ *\d+\t", re.MULTILINE)
_EMPTY_FILE = ("", "(The file is empty.)")


def run_patch(patch: str, calls: "PatchCalls", call: Call) -> tuple[ToolResult, Writes]:
    """Nothing is written unless every hunk matches."""
    try:
        contents = _new_contents(patch, calls, call)
    except BadPatch as problem:
        return ToolResult(f"Error: {problem}. Nothing was changed.", 1), []
    writes: Writes = []
    report: list[str] = []
    # Deleting comes last, so that a move which fails to write loses nothing.
    for path, text in sorted(contents.items(), key=lambda item: item[1] is None):
        template = calls.delete if text is None else calls.write
        write = render_call(template, path=path, text=text)
        result = call(write)
        writes.append((write, result))
        if result.exit_code or result.done:
            output = "\n".join([*report, result.output])
            return ToolResult(output, result.exit_code, result.done), writes
        report.append(f"{'Deleted' if text is None else 'Wrote'} {path}.")
    return ToolResult("\n".join(report)), writes


def _new_contents(patch: str, calls: "PatchCalls", call: Call) -> dict[str, str | None]:
    """What each file is to hold; None if it is to go."""
    contents: dict[str, str | None] = {}

    def resolved(path: str) -> str:
        return posixpath.normpath(posixpath.join(calls.folder, path))

    for change in read_patch(patch):
        path = resolved(change.path)
        if change.kind != "Update":
            contents[path] = change.text if change.kind == "Add" else None
            continue
        text = contents[path] if path in contents else _read(path, calls, call)
        if text is None:
            raise BadPatch(f"{change.path} is updated after it is deleted")
        try:
            text = apply_hunks(text, change.hunks)
        except BadPatch as problem:
            raise BadPatch(f"{change.path}: {problem}") from None
        contents[path] = None
        contents[resolved(change.new_path or path)] = text
    return contents


def _read(path: str, calls: "PatchCalls", call: Call) -> str:
    result = call(render_call(calls.read, path=path))
    if result.exit_code:
        raise BadPatch(result.output.removeprefix("Error: ").rstrip(". \n"))
    if result.output in _EMPTY_FILE:
        return ""
    if not _LINE_NUMBER.match(result.output):
        raise BadPatch(f"{path} is not a text file")
    return _LINE_NUMBER.sub("", result.output)
