"""Finds the names of tools in a family's own text, and makes them follow a renaming.

A name is rewritten only where it can mean nothing but the tool. Anywhere else it may be data, such
as a function in a file that the policy must edit, so the text stays and a note gives the new name.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from harness_space.templates import render

_CALLING = re.compile(r"\b(call|calling|invoke|invoking|use|using|tool)( the)? `?\Z", re.IGNORECASE)
_MEANS = re.compile(r"\b(with|via|through|try|run) `?\Z", re.IGNORECASE)
_TOOL_AFTER = re.compile(r"`? tool\b")
_CONTEXT_CHARS = 20
DEFAULT_NOTE = (
    "Note: {% for old, new in renamed.items() %}the tool {{ old }} is available as "
    "{{ new }}{{ '.' if loop.last else '; ' }}{% endfor %}"
)


class Mentions:
    """`renamed` maps own names to shown ones. Without a `note` template, no text changes."""

    def __init__(self, renamed: Mapping[str, str], note: str) -> None:
        self._renamed = dict(renamed) if note else {}
        self._note = note

    @property
    def are_followed(self) -> bool:
        return bool(self._renamed)

    def in_instructions(self, text: str) -> str:
        """For rules and descriptions, which are written about the tools."""
        return self._followed(text, needs_a_verb=False)

    def in_task(self, text: str) -> str:
        """For what a user says, which may quote files and code."""
        return self._followed(text, needs_a_verb=True)

    def note_on(self, text: str) -> str:
        """What to show after a result, which is itself never changed."""
        mentions = self._renamed and mentions_in(text, self._renamed)
        return self._note_for(found[0] for found in mentions) if mentions else ""

    def _followed(self, text: str, needs_a_verb: bool) -> str:
        if not (mentions := mentions_in(text, self._renamed)):
            return text
        pieces, left, end = [], [], 0
        for found in mentions:
            is_code = text.count("```", 0, found.start()) % 2 == 1
            is_sure = _is_marked(found) and not is_code
            if is_sure and (not needs_a_verb or _is_called(found) or _follows(_MEANS, found)):
                pieces += [text[end : found.start()], self._renamed[found[0]]]
                end = found.end()
            else:
                left.append(found[0])
        return "".join([*pieces, text[end:], self._note_for(left)])

    def _note_for(self, names: Iterable[str]) -> str:
        renamed = {name: self._renamed[name] for name in names}
        return f"\n\n{render(self._note, renamed=renamed).strip()}" if renamed else ""


def mentions_in(text: str, names: Iterable[str]) -> list[re.Match[str]]:
    """A name that is also a plain word, such as `search`, counts only if it is set off as one."""
    present = [name for name in names if name in text]
    if not present:
        return []
    found = _any_of(tuple(present)).finditer(text)
    return [each for each in found if _is_marked(each) or _is_called(each)]


@lru_cache(maxsize=256)
def _any_of(names: tuple[str, ...]) -> re.Pattern[str]:
    """As a whole word, and not as a part of a path or a file's name."""
    return re.compile(rf"(?<![\w/.-])(?:{'|'.join(map(re.escape, names))})(?![\w/-]|\.\w)")


def _is_marked(found: re.Match[str]) -> bool:
    text, name = found.string, found[0]
    is_identifier = re.search(r"[_-]|[a-z][A-Z]", name) is not None
    return is_identifier or (
        text.endswith("`", 0, found.start()) and text.startswith("`", found.end())
    )


def _is_called(found: re.Match[str]) -> bool:
    return _follows(_CALLING, found) or _TOOL_AFTER.match(found.string, found.end()) is not None


def _follows(words: re.Pattern[str], found: re.Match[str]) -> bool:
    start = found.start()
    return words.search(found.string, max(0, start - _CONTEXT_CHARS), start) is not None
