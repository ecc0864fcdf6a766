"""The six types of task, and how each is written as a PDDL goal."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

from harness_gym.envs.alfworld.pddl import Expression, UnknownGameError, expressions, typed_names
from harness_space.errors import UsageError, suggestion

PLACE = "pick_and_place_simple"
LOOK = "look_at_obj_in_light"
CLEAN = "pick_clean_then_place_in_recep"
HEAT = "pick_heat_then_place_in_recep"
COOL = "pick_cool_then_place_in_recep"
PLACE_TWO = "pick_two_obj_and_place"
TASK_TYPES = (PLACE, LOOK, CLEAN, HEAT, COOL, PLACE_TWO)
"""ALFWorld's names, in the order in which its configuration numbers them from 1."""

TREATMENTS = {CLEAN: "clean", HEAT: "heat", COOL: "cool"}

_ONE = "(exists (?r - receptacle ?o - object) (and {}))"
_PLACED = "(objectType ?o {thing}) (receptacleType ?r {target}) (inReceptacle ?o ?r)"
_FORMULAS = {
    PLACE: _ONE.format(_PLACED),
    CLEAN: _ONE.format(f"{_PLACED} (cleanable ?o) (isClean ?o)"),
    HEAT: _ONE.format(f"{_PLACED} (heatable ?o) (isHot ?o)"),
    COOL: _ONE.format(f"{_PLACED} (coolable ?o) (isCool ?o)"),
    PLACE_TWO: (
        f"(exists (?r - receptacle ?o ?other - object) (and {_PLACED} (not (= ?o ?other))"
        " (objectType ?other {thing}) (inReceptacle ?other ?r)))"
    ),
    LOOK: (
        "(and (exists (?lamp - object ?r - receptacle ?a - agent ?l - location)"
        " (and (objectType ?lamp {target}) (toggleable ?lamp) (isToggled ?lamp)"
        " (inReceptacle ?lamp ?r) (receptacleAtLocation ?r ?l) (atLocation ?a ?l)))"
        " (exists (?o - object ?a - agent) (and (objectType ?o {thing}) (holds ?a ?o))))"
    ),
}

_Atoms = frozenset[tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class Goal:
    """`thing` is the type of object to fetch. `target` is the type of receptacle, or of lamp."""

    task_type: str
    thing: str
    target: str

    def formula(self) -> str:
        return _FORMULAS[self.task_type].format(thing=self.thing, target=self.target)


@lru_cache(maxsize=1024)
def read_goal(text: str) -> Goal:
    """Reads `(:goal ...)`, however its conjunctions are nested and its variables are named."""
    match expressions(text):
        case [[":goal", formula]] | [[":goal", formula], [":metric", "minimize", ["total-cost"]]]:
            atoms = _flatten(formula)
        case _:
            raise UnknownGameError("its problem does not end with one (:goal ...)")
    constants = {atom[2] for atom in atoms if atom[0].endswith("type") and len(atom) == 3}
    if len(constants) == 2 and not any(name.startswith("?") for name in constants):
        first, second = constants
        for thing, target in ((first, second), (second, first)):
            roles = {thing: "{thing}", target: "{target}"}
            shape = frozenset((head, *(roles.get(w, w) for w in rest)) for head, *rest in atoms)
            if task_type := _shapes().get(shape):
                return Goal(task_type, thing, target)
    raise UnknownGameError("its goal is none of ALFWorld's six types of task")


def chosen_types(task_types: Iterable[str | int] | str | int | None) -> frozenset[str]:
    """The `task_types` argument: names, or ALFWorld's numbers for them."""
    if task_types is None:
        return frozenset(TASK_TYPES)
    if isinstance(task_types, str) or not isinstance(task_types, Iterable):
        task_types = [task_types]
    known = {str(number): name for number, name in enumerate(TASK_TYPES, 1)}
    names = [known.get(str(each), str(each)) for each in task_types]
    for name in names:
        if name not in TASK_TYPES:
            raise UsageError(f"there is no task type {name!r}. {suggestion(name, TASK_TYPES)}")
    if not names:
        raise UsageError("task_types is empty; leave it out to play all six")
    return frozenset(names)


@cache
def _shapes() -> dict[_Atoms, str]:
    return {_flatten(expressions(text.lower())[0]): name for name, text in _FORMULAS.items()}


def _flatten(formula: Expression) -> _Atoms:
    """The atoms of an existential conjunction, with each variable named by its type and turn."""
    atoms: set[tuple[str, ...]] = set()
    declared: dict[str, int] = {}

    def visit(node: Expression, scope: dict[str, str]) -> None:
        match node:
            case ["and", *parts]:
                for part in parts:
                    visit(part, scope)
            case ["exists", list(variables), body]:
                inner = dict(scope)
                for name, kind in typed_names(_words(variables)).items():
                    declared[kind] = declared.get(kind, 0) + 1
                    inner[name] = f"?{kind} {declared[kind]}"
                    atoms.add(("exists", inner[name]))
                visit(body, inner)
            case ["not", ["=", str(left), str(right)]]:
                atoms.add(("is not", *sorted((scope.get(left, left), scope.get(right, right)))))
            case _:
                head, *rest = _words(node)
                atoms.add((head, *(scope.get(word, word) for word in rest)))

    visit(formula, {})
    return frozenset(atoms)


def _words(node: Expression) -> list[str]:
    words = [word for word in node if isinstance(word, str)]
    if isinstance(node, str) or not words or len(words) != len(node):
        raise UnknownGameError("its goal is none of ALFWorld's six types of task")
    return words
