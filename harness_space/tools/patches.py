"""Reads, writes and applies patch text: `*** Begin Patch`, files, hunks without line numbers."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

MAX_FILES = 100
MAX_HUNKS = 200

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_MOVE, _END_OF_FILE = "*** Move to:", "*** End of File"
_NO_LINE_END = "\\ No newline at end of file"
_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File:(.*)")


class BadPatch(Exception):
    """The message is for the policy."""


@dataclass(slots=True)
class Hunk:
    """Each line has its mark: a space, `-` or `+`. `anchors` are lines that come before them."""

    anchors: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    at_end: bool = False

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
    return "\n".join([_BEGIN, f"*** Update File: {path}", "@@", *lines, _END])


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
    if sum(len(change.hunks) for change, _ in files) > MAX_HUNKS:
        raise BadPatch(f"a patch may hold at most {MAX_HUNKS} hunks")
    return [change for change, _ in files]


def apply_hunks(text: str, hunks: list[Hunk]) -> str:
    """Each hunk is looked for after the one before it."""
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
            anchor = "" if re.match(r"@@ -\d", line) else line[2:].strip()
            hunks[-1].anchors += [anchor] if anchor else []
        elif line.rstrip() == _END_OF_FILE:
            hunks[-1].at_end = True
        elif line[:1] in ("", " ", "-", "+"):
            hunks[-1].lines.append(line or " ")
        else:
            raise BadPatch("every line of a hunk must begin with a space, - or +")
    change.hunks = [hunk for hunk in hunks if hunk.lines]
    if not change.hunks and not change.new_path:
        raise BadPatch("an update needs at least one hunk")


def _apply(lines: list[str], hunk: Hunk, start: int) -> int:
    """Changes `lines`, and returns the index after the change."""
    old, new = hunk.side("-"), hunk.side("+")
    for anchor in hunk.anchors:
        try:
            while not lines[start].strip().startswith(anchor):
                start += 1
        except IndexError:
            raise BadPatch("names a line after @@ that is not in the file") from None
        start += 1
    end = len(lines) - (lines[-1] == "")
    if not old:
        at = start if hunk.anchors and not hunk.at_end else end
        lines[at:at] = new
        return at + len(new)
    if hunk.at_end:
        start = max(start, end - len(old))
    elif hunk.anchors and lines[start - 1].strip() == old[0].strip():
        start -= 1

    is_placed = hunk.anchors or hunk.at_end or any(line[0] == " " for line in hunk.lines)
    found = _find(lines, old, start, str, is_placed)
    rest, passage = "\n".join(lines[start:]), "\n".join(old)
    if found is None and not is_placed and passage and rest.count(passage) == 1:
        before, _, after = rest.partition(passage)
        changed = before + "\n".join(new)
        lines[start:] = (changed + after).split("\n")
        return start + changed.count("\n")
    for loosen in (str.rstrip, str.strip):
        found = _find(lines, old, start, loosen, is_placed) if found is None else found
    if found is None:
        raise BadPatch("does not match the file")

    # Unchanged lines stay as the file has them, however loosely they matched.
    existing, result = iter(lines[found : found + len(old)]), []
    for line in hunk.lines:
        kept = line[1:] if line[0] == "+" else next(existing)
        result += [] if line[0] == "-" else [kept]
    lines[found : found + len(old)] = result or [""] * (len(old) == len(lines))
    return found + len(result)


def _find(
    lines: list[str], old: list[str], start: int, loosen: Callable[[str], str], take_first: object
) -> int | None:
    # Searching joined text keeps the time linear, whatever the lines hold.
    haystack, needle = ("\n".join(["", *map(loosen, part), ""]) for part in (lines[start:], old))
    at = haystack.find(needle)
    if at < 0:
        return None
    if not take_first and haystack.find(needle, at + 1) >= 0:
        raise BadPatch("matches in several places; add unchanged lines around it")
    return start + haystack.count("\n", 0, at)
