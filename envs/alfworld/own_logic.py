"""Our own PDDL domain and TextWorld grammar, so that the real package can play generated games."""

import json
from functools import cache

from harness_gym.envs.alfworld.wording import DESCRIPTIONS, HELP, WELCOME, Dialect

_PREDICATES = """
    (atLocation ?a - agent ?l - location) (holds ?a - agent ?o - object) (holdsAny ?a - agent)
    (receptacleAtLocation ?r - receptacle ?l - location)
    (objectAtLocation ?o - object ?l - location)
    (inReceptacle ?o - object ?r - receptacle) (inReceptacleObject ?o - object ?outer - object)
    (receptacleType ?r - receptacle ?t - rtype) (objectType ?o - object ?t - otype)
    (canContain ?rt - rtype ?ot - otype) (openable ?r - receptacle) (opened ?r - receptacle)
    (full ?r - receptacle) (noticed ?x - object)"""
_PROPERTIES = (
    "pickupable moveable toggleable sliceable cleanable heatable coolable isClean isHot isCool "
    "isSliced isToggled isOn isReceptacleObject isReceptacleObjectFull"
)
_HERE = "?a - agent ?l - location"
_AT_HOLDER = f"{_HERE} ?r - receptacle"
_WITH_THING = f"{_AT_HOLDER} ?o - object"
_NEAR = "(atLocation ?a ?l) (receptacleAtLocation ?r ?l)"
_REACHABLE = f"{_NEAR} (or (opened ?r) (not (openable ?r)))"
_FACING = "atlocation(a:agent, l:location) & receptacleatlocation(r:receptacle, l:location)"

# An action: its parameters, precondition, effect, command and feedback.
_Action = tuple[str, str, str, str, str]
# A grammar rule's alternatives: a condition, and what is said if it is the first to hold.
_Rule = list[tuple[str, str]]


@cache
def own_domain(dialect: Dialect) -> str:
    properties = " ".join(f"({name} ?o - object)" for name in _PROPERTIES.split())
    actions = "".join(
        f"  (:action {name}\n    :parameters ({parameters})\n"
        f"    :precondition (and {needs})\n    :effect (and {effect}))\n"
        for name, (parameters, needs, effect, _, _) in _actions(dialect).items()
    )
    return (
        "(define (domain alfred)\n  (:requirements :adl :typing)\n"
        "  (:types agent location receptacle object rtype otype)\n"
        f"  (:predicates{_PREDICATES}\n    {properties})\n{actions})\n"
    )


def own_grammar(dialect: Dialect, task: str) -> str:
    head, _, tail = _grammar(dialect).partition('"TASK"')
    return head + json.dumps(task) + tail


@cache
def _grammar(dialect: Dialect) -> str:
    actions = _actions(dialect)
    rules = _rules() | {f"{name}.says": [("", action[4])] for name, action in actions.items()}
    table = {
        name: [{"condition": when, "rhs": text} if when else {"rhs": text} for when, text in rule]
        for name, rule in rules.items()
    }
    return f'grammar :: """\n{json.dumps(table, indent=1)}\n""";\n' + "".join(
        f'action {name} {{\n  template :: "{action[3]}";\n  feedback :: "#{name}.says#";\n}}\n'
        for name, action in actions.items()
    )


def _actions(dialect: Dialect) -> dict[str, _Action]:
    def treat(verb: str, appliance: str, effect: str) -> _Action:
        needs = f"{_NEAR} (holds ?a ?o) ({verb}able ?o) {appliance}"
        says = f"You {verb} the {{o.name}} using the {{r.name}}."
        return _WITH_THING, needs, effect, f"{verb} {{o}} with {{r}}", says

    basin = "(receptacleType ?r SinkBasinType)"
    sink = f"(or {basin} (receptacleType ?r SinkType))" if dialect.sinks_clean else basin
    arrival = "l" if dialect.arrives_at_location else "r"
    actions = {
        "walk": (
            f"{_AT_HOLDER} ?start - location",
            "(atLocation ?a ?start) (receptacleAtLocation ?r ?l)",
            "(not (atLocation ?a ?start)) (atLocation ?a ?l)",
            "go to {r}",
            f"You arrive at {{{arrival}.name}}. #contents#",
        ),
        "unshut": (
            _AT_HOLDER,
            f"{_NEAR} (openable ?r) (not (opened ?r))",
            "(opened ?r)",
            "open {r}",
            "You open the {r.name}. #contents#",
        ),
        "shut": (
            _AT_HOLDER,
            f"{_NEAR} (openable ?r) (opened ?r)",
            "(not (opened ?r))",
            "close {r}",
            "You close the {r.name}.",
        ),
        "take": (
            _WITH_THING,
            f"{_REACHABLE} (inReceptacle ?o ?r) (pickupable ?o) (not (holdsAny ?a))",
            "(holds ?a ?o) (holdsAny ?a) (not (inReceptacle ?o ?r)) (not (objectAtLocation ?o ?l))",
            "take {o} from {r}",
            "You pick up the {o.name} from the {r.name}.",
        ),
        "place": (
            f"{_WITH_THING} ?ot - otype ?rt - rtype",
            f"{_REACHABLE} (holds ?a ?o) (objectType ?o ?ot) (receptacleType ?r ?rt)"
            " (canContain ?rt ?ot)",
            "(not (holds ?a ?o)) (not (holdsAny ?a)) (inReceptacle ?o ?r) (objectAtLocation ?o ?l)",
            dialect.put("{o}", "{r}"),
            f"You {dialect.put('the {o.name}', 'the {r.name}')}.",
        ),
        "clean": treat("clean", sink, "(isClean ?o)"),
        "heat": treat("heat", "(receptacleType ?r MicrowaveType)", "(isHot ?o) (not (isCool ?o))"),
        "cool": treat("cool", "(receptacleType ?r FridgeType)", "(isCool ?o) (not (isHot ?o))"),
        "use": (
            _WITH_THING,
            f"{_NEAR} (inReceptacle ?o ?r) (toggleable ?o)",
            "(isToggled ?o)",
            "use {o}",
            "You turn on the {o.name}.",
        ),
        "slice": (
            f"{_HERE} ?o - object ?k - object",
            "(atLocation ?a ?l) (objectAtLocation ?o ?l) (sliceable ?o) (holds ?a ?k)"
            " (or (objectType ?k KnifeType) (objectType ?k ButterKnifeType))",
            "(isSliced ?o)",
            "slice {o} with {k}",
            "You sliced the {o.name} with the {k.name}.",
        ),
        # TextWorld drops an action that has no effect.
        "peer": (_AT_HOLDER, _NEAR, "(noticed ?r)", "examine {r}", "#contents#"),
        "study": (
            "?a - agent ?o - object",
            "(holds ?a ?o)",
            "(noticed ?o)",
            "examine {o}",
            "#description#",
        ),
        "look": (_HERE, "(atLocation ?a ?l)", "(noticed ?l)", "look", "#view#"),
        "inventory": ("?a - agent", "", "(noticed ?a)", "inventory", "#carried#"),
    }
    if dialect.has_help:
        actions["help"] = ("?a - agent", "", "(noticed ?a)", "help", HELP)
    return actions


def _rules() -> dict[str, _Rule]:
    def each(variable: str, condition: str) -> str:
        return f"[{{'a ' + {variable}.name | {condition}}}]"

    inside = each("o", "inreceptacle(o:object, r:receptacle)")
    loose = each(
        "o",
        "atlocation(a:agent, l:location) & objectatlocation(o:object, l:location)"
        " & receptacleatlocation(r:receptacle, l:location)"
        " & not_inreceptacle(o:object, r:receptacle)",
    )
    nested = each("inner", "inreceptacleobject(inner:object, o:object)")
    around = each("r", "receptacleatlocation(r:receptacle, l:location)")
    carried = each("o", "holds(a:agent, o:object)")
    states = [
        (
            " & ".join(f"is{state}(o:object)" for state in sorted(needs)),
            f"This is a {words} {{o.name}}.",
        )
        for needs, words in DESCRIPTIONS
    ]
    return {
        "intro": [("", f"{WELCOME}\n\n#view#\n\n#task#")],
        "task": [("", "TASK")],
        "view": [
            (_FACING, f"You are facing the [{{r.name | {_FACING}}}]. Next to it, you see {loose}."),
            ("", f"You are in the middle of a room. Looking quickly around you, you see {around}."),
        ],
        "contents": [
            (
                "openable(r:receptacle) & opened(r:receptacle)",
                f"The {{r.name}} is open. In it, you see {inside}.",
            ),
            ("openable(r:receptacle)", "The {r.name} is closed."),
            ("", f"On the {{r.name}}, you see {inside}."),
        ],
        "description": [
            (
                "isreceptacleobject(o:object)",
                f"This is a normal {{o.name}}. In it, you see {nested}.",
            ),
            *states,
            ("toggleable(o:object) & istoggled(o:object)", "This {o.name} is on."),
            ("sliceable(o:object) & issliced(o:object)", "This is a sliced {o.name}."),
            ("", "There's nothing special about {o.name}."),
        ],
        "carried": [
            ("holdsany(a:agent)", f"You are carrying: {carried}."),
            ("", "You are not carrying anything."),
        ],
        "list_empty": [("", "nothing")],
        "list_separator": [("", ", ")],
        "list_last_separator": [("", ", and ")],
    }
