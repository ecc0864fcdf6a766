"""Reads the PDDL problem of a game: its objects, its first facts and its goal."""

import re
from dataclasses import dataclass
from typing import TypeAlias

Expression: TypeAlias = "str | list[Expression]"

MAX_DEPTH = 50

_THING, _HOLDER, _PLACE = "object", "receptacle", "location"
# The kind of each argument. None allows any, because ALFWorld declares a few receptacle types,
# such as SinkType, as object types.
_SIGNATURES: dict[str, tuple[str | None, ...]] = {
    "atlocation": ("agent", _PLACE),
    "receptacleatlocation": (_HOLDER, _PLACE),
    "objectatlocation": (_THING, _PLACE),
    "inreceptacle": (_THING, _HOLDER),
    "inreceptacleobject": (_THING, _THING),
    "receptacletype": (_HOLDER, None),
    "objecttype": (_THING, None),
    "cancontain": (None, None),
    **dict.fromkeys(("openable", "opened", "full"), (_HOLDER,)),
    **dict.fromkeys(("pickupable", "moveable", "toggleable", "sliceable"), (_THING,)),
    **dict.fromkeys(("cleanable", "heatable", "coolable"), (_THING,)),
    **dict.fromkeys(("isclean", "ishot", "iscool", "issliced", "istoggled", "ison"), (_THING,)),
    **dict.fromkeys(("isreceptacleobject", "isreceptacleobjectfull"), (_THING,)),
}
_WIDTHS = {f"({predicate}": 1 + len(kinds) for predicate, kinds in _SIGNATURES.items()}
_COMMENT = re.compile(r";[^\n]*")
_HEAD = re.compile(r"\s*\(\s*define\s*\(\s*problem\s[^()]*\)\s*\(\s*:domain\s[^()]*\)\s*")
_SECTION = {name: re.compile(rf"\(\s*:{name}(?=[\s()])") for name in ("objects", "init", "goal")}
_NUMBER_FACT = re.compile(r"\(\s*=\s*\(\s*(?:distance|total-cost)\b[^()]*\)\s*\d+\s*\)")


class UnknownGameError(ValueError):
    """Why a game cannot be played. Whoever knows the file's name turns it into a `UsageError`."""


@dataclass(frozen=True, slots=True)
class PDDLProblem:
    """All in lower case. `facts` has the arguments of every known predicate's facts, in a row."""

    kinds: dict[str, str]
    facts: dict[str, list[str]]
    goal: str

    def pairs(self, predicate: str) -> "zip[tuple[str, str]]":
        arguments = self.facts[predicate]
        return zip(arguments[::2], arguments[1::2], strict=True)


def read_problem(text: str) -> PDDLProblem:
    """Cuts the text into sections, as building a tree of it would take most of a reset's time."""
    text = without_comments(text).lower()
    head = _HEAD.match(text)
    if not head:
        raise UnknownGameError(
            "its problem does not begin with (define (problem ...) (:domain ...)"
        )
    objects = _SECTION["objects"].match(text, head.end())
    init = objects and _SECTION["init"].search(text, objects.end())
    goal = init and _SECTION["goal"].search(text, init.end())
    if not (objects and init and goal):
        raise UnknownGameError("its problem needs :objects, :init and :goal, in that order")
    kinds = _kinds(_body(text[objects.end() : init.start()], ":objects"))
    facts = _facts(_body(text[init.end() : goal.start()], ":init"))
    _check_arguments(facts, kinds)
    return PDDLProblem(kinds, facts, _body(text[goal.start() :], "define"))


def without_comments(text: str) -> str:
    return _COMMENT.sub("", text) if ";" in text else text


def tokens(text: str) -> list[str]:
    return text.replace("(", " ( ").replace(")", " ) ").split()


def expressions(text: str) -> list[Expression]:
    open_lists: list[list[Expression]] = [[]]
    for token in tokens(text):
        if token == "(":
            if len(open_lists) > MAX_DEPTH:
                raise UnknownGameError(f"its problem is nested more than {MAX_DEPTH} deep")
            open_lists.append([])
        elif token != ")":
            open_lists[-1].append(token)
        elif len(open_lists) > 1:
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        else:
            raise UnknownGameError("its problem has a ')' too many")
    if len(open_lists) > 1:
        raise UnknownGameError("its problem is cut off, or lacks a ')'")
    return open_lists[0]


def typed_names(words: list[str]) -> dict[str, str]:
    """Reads `a b - kind c - kind`."""
    if len(words) == 3 * words[1::3].count("-") == 3 * words.count("-"):
        kinds = dict(zip(words[::3], words[2::3], strict=True))
        if 3 * len(kinds) == len(words):
            return kinds
    kinds, waiting, rest = {}, list[str](), iter(words)
    for word in rest:
        if word != "-":
            waiting.append(word)
            continue
        kind = next(rest, "-")
        if kind == "-" or not waiting:
            raise UnknownGameError("its problem has a '-' that joins no name to a type")
        for name in waiting:
            if kinds.setdefault(name, kind) != kind:
                raise UnknownGameError(f"its problem gives {brief(name)} two types")
        waiting.clear()
    if waiting:
        raise UnknownGameError(f"its problem gives {brief(waiting[0])} no type")
    return kinds


def brief(text: str) -> str:
    """Quotes a piece of a file, which may be of any length."""
    text = " ".join(text[:1000].split())
    return repr(text if len(text) <= 120 else text[:117] + "...")


def _body(text: str, section: str) -> str:
    text = text.rstrip()
    if not text.endswith(")"):
        raise UnknownGameError(f"its problem's {section} is cut off, or does not end with ')'")
    return text[:-1]


def _kinds(text: str) -> dict[str, str]:
    if "(" in text or ")" in text:
        raise UnknownGameError("its problem's :objects has a stray bracket")
    return typed_names(text.split())


def _facts(text: str) -> dict[str, list[str]]:
    if "=" in text:
        text = _NUMBER_FACT.sub("", text)
    rows: dict[str, list[str]] = {opening: [] for opening in _WIDTHS}
    *pieces, tail = text.split(")")
    # Real games repeat two facts in five.
    for piece in dict.fromkeys(pieces):
        words = piece.split()
        if not words or _WIDTHS.get(words[0]) != len(words):
            words = _loosely_written_fact(piece)
        rows[words[0]] += words
    if tail.strip():
        raise UnknownGameError(f"its :init has the unfinished fact {brief(tail)}")
    for opening, words in rows.items():
        del words[:: _WIDTHS[opening]]
    return {opening[1:]: arguments for opening, arguments in rows.items()}


def _loosely_written_fact(piece: str) -> list[str]:
    """PDDL allows space between a bracket and its predicate."""
    before, _, rest = piece.partition("(")
    words = f"({rest.lstrip()}".split()
    if before.strip() or _WIDTHS.get(words[0]) != len(words):
        raise UnknownGameError(f"its :init has the unknown fact {brief(piece + ')')}")
    return words


def _check_arguments(facts: dict[str, list[str]], kinds: dict[str, str]) -> None:
    for predicate, arguments in facts.items():
        signature = _SIGNATURES[predicate]
        for position, kind in enumerate(signature):
            column = arguments[position :: len(signature)]
            found = set(map(kinds.get, column))
            if None in found:
                name = next(name for name in column if name not in kinds)
                raise UnknownGameError(f"its :init uses {brief(name)}, which :objects lacks")
            if kind and found - {kind}:
                name = next(name for name in column if kinds[name] != kind)
                raise UnknownGameError(
                    f"in its :init, {predicate} needs type {kind}: {brief(name)}"
                )
