"""Reads, writes and applies patch text: `*** Begin Patch`, files, hunks without line numbers."""

import re
from dataclasses import dataclass, field

from harness_space.tools.passages import replace_passage

MAX_FILES = 100
MAX_HUNKS = 200
MAX_ANCHORS = 400

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_MOVE, _END_OF_FILE = "*** Move to:", "*** End of File"
_NO_LINE_END = "\\ No newline at end of file"
_PASSAGE = "\\ Exact passage"
_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File:(.*)")
_MID_WORD = re.compile(r"(?<=\w)\w|(?<=\d)[.,-]\d")


class BadPatch(Exception):
    """The message is for the policy."""


@dataclass(slots=True)
class Hunk:
    """Each line has its mark: a space, `-` or `+`. `anchors` are lines that come before them.

    A hunk matches whole lines, unless it `is_passage`: then it is a string replacement.
    """

    anchors: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    at_end: bool = False
    is_passage: bool = False

    def side(self, mark: str) -> list[str]:
        return [line[1:] for line in self.lines if line[0] in (" ", mark)]


@dataclass(slots=True)
class FileChange:
    """`text` is an added file's content; `hunks` and `new_path` belong to an update."""

    kind: str
    path: str
    text: str = ""
    hunks: list[Hunk] = field(default_factory=list)
    new_path: str = ""


def patch_to_create(path: str, text: str) -> str:
    lines = [f"+{line}" for line in text.removesuffix("\n").split("\n")] if text else []
    unended = [_NO_LINE_END] if text and not text.endswith("\n") else []
    return "\n".join([_BEGIN, f"*** Add File: {path}", *lines, *unended, _END])


def patch_to_replace(path: str, old: str, new: str) -> str:
    lines = [
        f"{mark}{line}" for mark, text in (("-", old), ("+", new)) for line in text.split("\n")
    ]
    return "\n".join([_BEGIN, f"*** Update File: {path}", "@@", *lines, _PASSAGE, _END])


def read_patch(patch: str) -> list[FileChange]:
    patch = patch.strip()
    lines = patch.split("\r\n" if patch.startswith(f"{_BEGIN}\r\n") else "\n")
    if len(lines) < 2 or lines[0].strip() != _BEGIN or lines[-1].strip() != _END:
        raise BadPatch(f"the first line must be {_BEGIN} and the last {_END}")
    files: list[tuple[FileChange, list[str]]] = []
    for line in lines[1:-1]:
        if header := _HEADER.fullmatch(line):
            files.append((FileChange(header[1], _path(header[2])), []))
        elif files:
            files[-1][1].append(line)
        elif line.strip():
            raise BadPatch("each file must begin with *** Add, Update or Delete File: and a path")
    if not 1 <= len(files) <= MAX_FILES:
        raise BadPatch(f"a patch must change between 1 and {MAX_FILES} files")
    for change, body in files:
        # Blank lines before the next header only set the files apart.
        while body and not body[-1]:
            body.pop()
        if change.kind == "Add":
            change.text = _added_text(body)
        elif change.kind == "Update":
            _read_update(change, body)
        elif body:
            raise BadPatch("no lines may follow *** Delete File:")
    hunks = [hunk for change, _ in files for hunk in change.hunks]
    if len(hunks) > MAX_HUNKS or sum(len(hunk.anchors) for hunk in hunks) > MAX_ANCHORS:
        raise BadPatch(f"a patch may hold at most {MAX_HUNKS} hunks and {MAX_ANCHORS} @@ lines")
    return [change for change, _ in files]


def apply_hunks(text: str, hunks: list[Hunk]) -> str:
    """Each hunk is looked for after the one before it."""
    if hunks and hunks[0].is_passage:
        try:
            return replace_passage(text, *("\n".join(hunks[0].side(mark)) for mark in "-+"))
        except ValueError as problem:
            raise BadPatch(str(problem).removesuffix("; nothing was changed")) from None
    has_returns = any("\r" in line for hunk in hunks for line in hunk.lines)
    if "\r\n" in text and text.count("\r\n") == text.count("\n") and not has_returns:
        return apply_hunks(text.replace("\r\n", "\n"), hunks).replace("\n", "\r\n")
    lines, start = text.split("\n"), 0
    for number, hunk in enumerate(hunks, 1):
        try:
            start = _apply(lines, hunk, start)
        except BadPatch as problem:
            raise BadPatch(f"hunk {number} {problem}") from None
    return "\n".join(lines)


def _path(written: str) -> str:
    if not written.strip():
        raise BadPatch("a file's path is missing")
    return written.strip()


def _added_text(body: list[str]) -> str:
    is_unended = body[-1:] == [_NO_LINE_END]
    lines = body[:-1] if is_unended else body
    if not all(line.startswith("+") for line in lines):
        raise BadPatch("every line of an added file must begin with +")
    text = "".join(f"{line[1:]}\n" for line in lines)
    return text.removesuffix("\n") if is_unended else text


def _read_update(change: FileChange, body: list[str]) -> None:
    if body and body[0].startswith(_MOVE):
        change.new_path = _path(body.pop(0).removeprefix(_MOVE))
    hunks = [Hunk()]
    for line in body:
        if line.startswith("@@"):
            if hunks[-1].lines:
                hunks.append(Hunk())
            # Line numbers, as in a unified diff, are not needed and not trusted.
            anchor = "" if re.match(r"@@ -\d", line) else line[2:].removeprefix(" ")
            hunks[-1].anchors += [anchor] if anchor.strip() else []
        elif line == _PASSAGE:
            hunks[-1].is_passage = True
        elif line.rstrip() == _END_OF_FILE:
            hunks[-1].at_end = True
        elif line[:1] in ("", " ", "-", "+"):
            hunks[-1].lines.append(line or " ")
        else:
            raise BadPatch("every line of a hunk must begin with a space, - or +")
    change.hunks = [hunk for hunk in hunks if hunk.lines]
    if any(hunk.is_passage for hunk in hunks) and (len(hunks) > 1 or hunks[0].anchors):
        raise BadPatch("an exact passage must be its file's only hunk, with nothing after @@")
    if not change.hunks and not change.new_path:
        raise BadPatch("an update needs at least one hunk")


def _apply(lines: list[str], hunk: Hunk, start: int) -> int:
    """Changes `lines`, and returns the index after the change."""
    old, new = hunk.side("-"), hunk.side("+")
    for anchor in hunk.anchors:
        start = _find_anchor(lines, anchor, start) + 1
    end = len(lines) - (lines[-1] == "")
    if not old:
        at = start if hunk.anchors and not hunk.at_end else end
        lines[at:at] = [_ended_like(lines[max(at - 1, 0)], line) for line in new]
        return at + len(new)
    if hunk.at_end:
        start = max(start, end - len(old))
    elif hunk.anchors and lines[start - 1].strip() == old[0].strip():
        start -= 1

    is_placed = hunk.anchors or hunk.at_end or any(line[0] == " " for line in hunk.lines)
    found = _find(lines, old, start, is_placed)
    if found is None:
        raise BadPatch("does not match the file")

    # Unchanged lines stay as the file has them, however loosely they matched.
    existing, result = iter(lines[found : found + len(old)]), []
    neighbour = lines[found]
    spells_returns = any("\r" in line for line in old)
    for line in hunk.lines:
        if line[0] == "+":
            result.append(line[1:] if spells_returns else _ended_like(neighbour, line[1:]))
        else:
            neighbour = next(existing)
            result += [neighbour] * (line[0] == " ")
    lines[found : found + len(old)] = result or [""] * (len(old) == len(lines))
    return found + len(result)


def _ended_like(neighbour: str, line: str) -> str:
    """For a file whose lines end in both ways."""
    return line.removesuffix("\r") + "\r" if neighbour.endswith("\r") else line


def _find_anchor(lines: list[str], anchor: str, start: int) -> int:
    """The first line that is `anchor`, or else the only one that begins with its words."""
    if (found := _find(lines, [anchor], start, take_first=True)) is not None:
        return found
    anchor = anchor.strip()
    begun = [
        number
        for number, line in enumerate(map(str.lstrip, lines[start:]), start)
        if line.startswith(anchor) and not _MID_WORD.match(line, len(anchor))
    ]
    if not begun:
        raise BadPatch("names a line after @@ that is not in the file")
    if len(begun) > 1:
        raise BadPatch("names the start of several lines after @@; give the whole line")
    return begun[0]


def _find(lines: list[str], old: list[str], start: int, take_first: object) -> int | None:
    """Where `old` stands exactly, or failing that, but for white space around its lines."""
    for loosen in (str, str.rstrip, str.strip):
        # Searching joined text keeps the time linear, whatever the lines hold.
        haystack, needle = (
            "\n".join(["", *map(loosen, part), ""]) for part in (lines[start:], old)
        )
        if (at := haystack.find(needle)) >= 0:
            if not take_first and haystack.find(needle, at + 1) >= 0:
                raise BadPatch("matches in several places; add unchanged lines around it")
            return start + haystack.count("\n", 0, at)
    return None
