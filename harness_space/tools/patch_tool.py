"""Carries out a patch with the calls that a space gives for reading, writing and deleting."""

import posixpath
import re
from collections.abc import Callable, Iterator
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


def run_patch(
    patch: str, calls: "PatchCalls", call: Call, folder: str | None = None
) -> tuple[ToolResult, Writes]:
    """Nothing is written unless every hunk matches. Paths start in `folder`, or the space's."""
    try:
        planned = list(_planned(patch, calls, call, calls.folder if folder is None else folder))
    except BadPatch as problem:
        return refusal(problem), []
    writes: Writes = []
    report: list[str] = []
    for write, account in planned:
        result = call(write)
        writes.append((write, result))
        if result.exit_code or result.done:
            output = "\n".join([*report, result.output])
            return ToolResult(output, result.exit_code, result.done), writes
        report.append(account)
    return ToolResult("\n".join(report)), writes


def refusal(problem: BadPatch) -> ToolResult:
    return ToolResult(f"Error: {problem}. Nothing was changed.", 1)


def _planned(
    patch: str, calls: "PatchCalls", call: Call, folder: str
) -> Iterator[tuple[ToolCall, str]]:
    """Each call that changes a file, in the patch's order, with what to report of it."""
    contents: dict[str, str | None] = {}

    def resolved(path: str) -> str:
        return posixpath.normpath(posixpath.join(folder, path))

    def write(path: str, text: str) -> tuple[ToolCall, str]:
        contents[path] = text
        return render_call(calls.write, path=path, text=text), f"Wrote {path}."

    def delete(path: str) -> tuple[ToolCall, str]:
        contents[path] = None
        return render_call(calls.delete, path=path), f"Deleted {path}."

    for change in read_patch(patch):
        path, to = resolved(change.path), resolved(change.new_path or change.path)
        if change.kind != "Update":
            yield write(path, change.text) if change.kind == "Add" else delete(path)
            continue
        before = contents[path] if path in contents else _read(path, calls, call)
        if before is None:
            raise BadPatch(f"{change.path} is updated after it is deleted")
        try:
            text = apply_hunks(before, change.hunks)
        except BadPatch as problem:
            raise BadPatch(f"{change.path}: {problem}") from None
        if to == path:
            yield write(path, text)
        elif calls.move is None:
            yield from (write(to, text), delete(path))
        else:
            contents.update({path: None, to: before})
            yield render_call(calls.move, path=path, to=to), f"Moved {path} to {to}."
            if text != before:
                yield write(to, text)


def _read(path: str, calls: "PatchCalls", call: Call) -> str:
    result = call(render_call(calls.read, path=path))
    if result.exit_code:
        raise BadPatch(result.output.removeprefix("Error: ").rstrip(". \n"))
    if result.output in _EMPTY_FILE:
        return ""
    if not _LINE_NUMBER.match(result.output):
        raise BadPatch(f"{path} is not a text file")
    return _LINE_NUMBER.sub("", result.output)
