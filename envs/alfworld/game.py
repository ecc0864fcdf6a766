"""A game as it stands before the first command, in the names that the player sees."""

import random
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain

from harness_gym.envs.alfworld.goals import LOOK, Goal, read_goal
from harness_gym.envs.alfworld.logic import read_logic
from harness_gym.envs.alfworld.pddl import PDDLProblem, UnknownGameError, brief, read_problem
from harness_gym.envs.alfworld.wording import Dialect

_ABILITIES = ("pickupable", "toggleable", "sliceable", "cleanable", "heatable", "coolable")
_STATES = ("clean", "hot", "cool", "sliced", "toggled")
_VISIBLE_KINDS = frozenset(("object", "receptacle", "location"))
_PLAIN_NAME = re.compile(r"[a-z0-9]+")


@dataclass(frozen=True, slots=True, eq=False)
class Game:
    """Engines share it, and never change it. Every tuple of names is in the game's own order.

    Types are as in the file, in lower case: the `type_of` "apple 2" is "appletype".
    """

    task: str
    goal: Goal
    dialect: Dialect
    order: Mapping[str, int]
    type_of: Mapping[str, str]
    start: str
    location_of: Mapping[str, str]
    receptacles_at: Mapping[str, tuple[str, ...]]
    contents: Mapping[str, tuple[str, ...]]
    things_at: frozenset[tuple[str, str]]
    nested: Mapping[str, tuple[str, ...]]
    """What each bowl, box and the like holds. It never changes."""
    fits: frozenset[tuple[str, str]]
    """The types of receptacle, paired with each type of object that can be put there."""
    openable: frozenset[str]
    opened: frozenset[str]
    able: Mapping[str, frozenset[str]]
    states: Mapping[str, frozenset[str]]
    wanted: frozenset[str]
    """The objects of the goal's type."""
    targets: tuple[str, ...]
    """The receptacles, or the lamps, of the goal's type."""
    trips: Mapping[str, str]
    """The receptacle of each "go to" command, with the commands in sorted order."""


def read_game(domain: str, grammar: str, problem_text: str, shuffled: bool = False) -> Game:
    """`shuffled` numbers things at random, drawing on `random` as upstream does."""
    dialect, task = read_logic(domain, grammar)
    problem = read_problem(problem_text)
    goal, kinds = read_goal(problem.goal), problem.kinds
    names = _names(problem, shuffled)
    order = {name: rank for rank, name in enumerate(names.values())}

    def named(predicate: str) -> frozenset[str]:
        return frozenset(map(names.__getitem__, problem.facts[predicate]))

    def grouped(predicate: str) -> dict[str, tuple[str, ...]]:
        groups: dict[str, list[str]] = {}
        for member, group in sorted(set(problem.pairs(predicate))):
            groups.setdefault(names[group], []).append(names[member])
        return {group: tuple(members) for group, members in groups.items()}

    starts = set(problem.pairs("atlocation"))
    if len(starts) != 1 or list(kinds.values()).count("agent") != 1:
        raise UnknownGameError("its problem must have one agent, at one location")
    for constant in (goal.thing, goal.target):
        if constant not in kinds:
            raise UnknownGameError(f"its goal uses {brief(constant)}, which :objects lacks")
    holder_types, thing_types = _single(problem, "receptacletype"), _single(problem, "objecttype")
    location_of = {
        names[r]: names[at] for r, at in _single(problem, "receptacleatlocation").items()
    }
    candidates = thing_types if goal.task_type == LOOK else holder_types
    inside = grouped("inreceptacleobject")
    return Game(
        task=task,
        goal=goal,
        dialect=dialect,
        order=order,
        type_of={names[x]: sys.intern(kind) for x, kind in (holder_types | thing_types).items()},
        start=names[starts.pop()[1]],
        location_of=location_of,
        receptacles_at=grouped("receptacleatlocation"),
        contents=grouped("inreceptacle"),
        things_at=frozenset((names[x], names[at]) for x, at in problem.pairs("objectatlocation")),
        nested={name: inside.get(name, ()) for name in named("isreceptacleobject")},
        fits=frozenset(
            (sys.intern(holder), sys.intern(thing))
            for holder, thing in problem.pairs("cancontain")
            if kinds[holder] == "rtype" and kinds[thing] == "otype"
        ),
        openable=named("openable"),
        opened=named("opened"),
        able={ability: named(ability) for ability in _ABILITIES},
        states={state: named(f"is{state}") for state in _STATES},
        wanted=frozenset(names[x] for x in _of_type(thing_types, goal.thing)),
        targets=tuple(names[x] for x in sorted(_of_type(candidates, goal.target))),
        trips={f"go to {name}": name for name in sorted(location_of)},
    )


def _names(problem: PDDLProblem, shuffled: bool) -> dict[str, str]:
    """As ALFWorld numbers them: the ids that occur in a fact, sorted, counting down to 1."""
    entities = sorted(set(chain.from_iterable(problem.facts.values())))
    if shuffled:
        random.shuffle(entities)
    stems = {}
    for entity in entities:
        stem, numbered, _ = entity.partition("_bar_")
        if numbered:
            stems[entity] = f"{stem}basin" if "basin" in entity else stem
        elif problem.kinds[entity] in _VISIBLE_KINDS:
            raise UnknownGameError(f"{brief(entity)} is not an ALFWorld id, such as Apple_bar_1")
    numbers = {stem: iter(range(count, 0, -1)) for stem, count in Counter(stems.values()).items()}
    for stem in numbers:
        if not _PLAIN_NAME.fullmatch(stem):
            raise UnknownGameError(f"the name {brief(stem)} is not just letters and digits")
    names = {entity: sys.intern(f"{stem} {next(numbers[stem])}") for entity, stem in stems.items()}
    return dict(sorted(names.items())) if shuffled else names


def _single(problem: PDDLProblem, predicate: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for entity, value in problem.pairs(predicate):
        if values.setdefault(entity, value) != value:
            raise UnknownGameError(f"its :init gives {brief(entity)} more than one {predicate}")
    return values


def _of_type(types: Mapping[str, str], wanted: str) -> Iterable[str]:
    return (entity for entity, kind in types.items() if kind == wanted)
