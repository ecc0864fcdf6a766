"""A small ALFWorld game that has every oddity of the rules, and what the real engine says in it."""

from harness_gym.envs.alfworld.goals import HEAT, Goal
from harness_gym.envs.alfworld.own_logic import own_domain, own_grammar
from harness_gym.envs.alfworld.wording import GRAMMARS

RECEPTACLES = {
    "Shelf_bar_b": ("Shelf", "a"),
    "Shelf_bar_a": ("Shelf", "a"),
    "Drawer_bar_a": ("Drawer", "a"),
    "Sink_bar_a_bar_Basin": ("SinkBasin", "b"),
    "Microwave_bar_a": ("Microwave", "b"),
    "Fridge_bar_a": ("Fridge", "b"),
    "Desk_bar_a": ("Desk", "c"),
}
THINGS = {
    "Apple_bar__minus_1": ("a", "Shelf_bar_a Shelf_bar_b", "cleanable heatable coolable sliceable"),
    "Apple_bar__plus_1": ("c", "Shelf_bar_b", "isCool heatable coolable sliceable"),
    "Mug_bar_a": ("a", "Shelf_bar_b", "isReceptacleObject cleanable"),
    "Knife_bar_a": ("a", "Shelf_bar_a", ""),
    "Laptop_bar_a": ("a", "Drawer_bar_a", "toggleable"),
}

CORNER_WALK = [
    ("go to shelf 2", "Nothing happens."),
    ("examine apple 2", "Nothing happens."),
    ("use laptop 1", "You turn on the laptop 1."),
    ("use laptop 1", "You turn on the laptop 1."),
    ("take laptop 1 from drawer 1", "Nothing happens."),
    ("open drawer 1", "You open the drawer 1. The drawer 1 is open. In it, you see a laptop 1."),
    ("take laptop 1 from drawer 1", "You pick up the laptop 1 from the drawer 1."),
    ("examine laptop 1", "This laptop 1 is on."),
    ("move laptop 1 to drawer 1", "You move the laptop 1 to the drawer 1."),
    ("take mug 1 from shelf 1", "You pick up the mug 1 from the shelf 1."),
    ("examine mug 1", "This is a normal mug 1. In it, you see a knife 1."),
    ("move mug 1 to shelf 1", "You move the mug 1 to the shelf 1."),
    ("take knife 1 from shelf 2", "You pick up the knife 1 from the shelf 2."),
    ("slice apple 1 with knife 1", "Nothing happens."),
    ("slice apple 2 with knife 1", "You sliced the apple 2 with the knife 1."),
    ("move knife 1 to shelf 2", "You move the knife 1 to the shelf 2."),
    ("take apple 2 from shelf 2", "You pick up the apple 2 from the shelf 2."),
    ("examine shelf 1", "On the shelf 1, you see a apple 2, a apple 1, and a mug 1."),
    ("examine apple 2", "This is a sliced apple 2."),
    ("move apple 2 to shelf 1", "You move the apple 2 to the shelf 1."),
    ("take apple 2 from shelf 1", "You pick up the apple 2 from the shelf 1."),
    ("move apple 2 to drawer 1", "You move the apple 2 to the drawer 1."),
    (
        "look",
        "You are facing the drawer 1, shelf 2, and shelf 1. "
        "Next to it, you see a apple 2, and a apple 2.",
    ),
    ("take apple 1 from shelf 1", "You pick up the apple 1 from the shelf 1."),
    ("examine apple 1", "This is a cold apple 1."),
    ("move apple 1 to shelf 1", "You move the apple 1 to the shelf 1."),
    ("take apple 2 from drawer 1", "You pick up the apple 2 from the drawer 1."),
    ("go to fridge 1", "You arrive at fridge 1. The fridge 1 is closed."),
    ("cool apple 2 with fridge 1", "You cool the apple 2 using the fridge 1."),
    ("examine apple 2", "This is a cool sliced apple 2."),
    ("clean apple 2 with sinkbasin 1", "You clean the apple 2 using the sinkbasin 1."),
    ("examine apple 2", "This is a cool and clean sliced apple 2."),
    ("heat apple 2 with microwave 1", "You heat the apple 2 using the microwave 1."),
    ("examine apple 2", "This is a hot and clean sliced apple 2."),
    ("move apple 2 to sinkbasin 1", "Nothing happens."),
    ("Inventory", "Nothing happens."),
    (" inventory\n", "You are carrying: a apple 2."),
    ("go to desk 1", "You arrive at desk 1. On the desk 1, you see nothing."),
    ("put apple 2 in/on desk 1", "Nothing happens."),
    ("move apple 2 to desk 1", "You move the apple 2 to the desk 1."),
]
"""It is won by the last command, and no sooner."""


def corner_game(task_type=HEAT, thing="AppleType", target="DeskType"):
    kinds = {"agent1": "agent", "Apple_bar_unused": "object", "SinkType": "otype"}
    kinds |= {f"loc_bar_{place}": "location" for place in "abc"} | {"ButterKnifeType": "otype"}
    facts = ["atLocation agent1 loc_bar_a", "inReceptacleObject Knife_bar_a Mug_bar_a"]
    for name, (kind, place) in RECEPTACLES.items():
        kinds |= {name: "receptacle", f"{kind}Type": "rtype"}
        facts += [
            f"receptacleType {name} {kind}Type",
            f"receptacleAtLocation {name} loc_bar_{place}",
        ]
        facts += [f"openable {name}"] * (kind in ("Drawer", "Microwave", "Fridge"))
    for name, (place, holders, properties) in THINGS.items():
        kind = name.partition("_")[0] + "Type"
        kinds |= {name: "object", kind: "otype"}
        facts += [f"objectType {name} {kind}", f"objectAtLocation {name} loc_bar_{place}"]
        facts += [f"inReceptacle {name} {holder}" for holder in holders.split()]
        facts += [f"{each} {name}" for each in ("pickupable", *properties.split())]
        facts += [f"canContain {holder}Type {kind}" for holder in ("Shelf", "Drawer", "Desk")]
    objects = "\n".join(f"{name} - {kind}" for name, kind in kinds.items())
    init = "\n".join(f"({fact})" for fact in facts)
    goal = Goal(task_type, thing, target).formula()
    return {
        "pddl_domain": own_domain(GRAMMARS["new"]),
        "grammar": own_grammar(GRAMMARS["new"], "Your task is to: put a hot apple in desk."),
        "pddl_problem": (
            f"(define (problem corner)\n(:domain alfred)\n(:objects\n{objects})\n"
            f"(:init\n{init})\n(:goal {goal}))\n"
        ),
    }
