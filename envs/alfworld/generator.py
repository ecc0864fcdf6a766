"""Seeded games of all six types. They are solvable, and are not ALFWorld's distribution."""

import random
from dataclasses import dataclass
from functools import lru_cache

from harness_gym.envs.alfworld import rooms
from harness_gym.envs.alfworld.files import CACHED_GAMES, game_in
from harness_gym.envs.alfworld.game import Game
from harness_gym.envs.alfworld.goals import LOOK, PLACE_TWO, TREATMENTS, Goal
from harness_gym.envs.alfworld.native import RESULTS
from harness_gym.envs.alfworld.own_logic import own_domain, own_grammar
from harness_gym.envs.alfworld.wording import GRAMMARS
from harness_space.hashing import stable_hash

# The domain names these, so every problem must declare them.
_DOMAIN_HOLDERS = ("Sink", "SinkBasin", "Microwave", "Fridge")
_DOMAIN_THINGS = ("Knife", "ButterKnife")
_HAS = {name: frozenset(kinds.split()) for name, kinds in rooms.PROPERTIES.items()}


@dataclass(frozen=True, slots=True)
class GeneratedGame:
    """Its name decides everything but its type."""

    name: str
    task_type: str

    def document(self) -> dict[str, str]:
        scene = _Scene(self.task_type, random.Random(stable_hash("alfworld", self.name)))
        return {
            "pddl_domain": own_domain(GRAMMARS["new"]),
            "grammar": own_grammar(GRAMMARS["new"], f"Your task is to: {scene.sentence()}."),
            "pddl_problem": scene.problem(),
        }

    def game(self) -> Game:
        return _cached_game(self)


@lru_cache(maxsize=CACHED_GAMES)
def _cached_game(generated: GeneratedGame) -> Game:
    return game_in(generated.document(), generated.name)


class _Scene:
    def __init__(self, task_type: str, rng: random.Random) -> None:
        self._type, self._verb, self._rng = task_type, TREATMENTS.get(task_type, ""), rng
        self._declared: dict[str, str] = {"agent1": "agent"}
        self._facts: list[str] = []
        self._receptacles: list[tuple[str, str, str]] = []
        self._fits: dict[str, list[str]] = {}
        room = rng.choice([room for room in rooms.ROOMS if self._suits(room)])
        self._furnish(room)
        self._thing, self._target = rng.choice(self._possible_goals())
        self._fill()
        if room.has_lamp:
            stand = rng.choice([r for r in self._receptacles if r[1] in rooms.LAMP_STANDS])
            self._facts.append(f"toggleable {self._add_thing(rooms.LAMP, stand)}")

    def sentence(self) -> str:
        thing, target = self._thing.lower(), self._target.lower()
        if self._type == LOOK:
            forms = [
                f"look at {thing} under the {target}",
                f"examine the {thing} with the {target}",
            ]
        elif self._type == PLACE_TWO:
            forms = [f"put two {thing} in {target}", f"find two {thing} and put them in {target}"]
        elif self._verb:
            forms = [
                f"put a {RESULTS[self._verb]} {thing} in {target}",
                f"{self._verb} some {thing} and put it in {target}",
            ]
        else:
            forms = [f"put a {thing} in {target}", f"put some {thing} on {target}"]
        return self._rng.choice(forms)

    def problem(self) -> str:
        things = [*_DOMAIN_THINGS, rooms.LAMP, *self._kinds_of_thing()]
        declared = self._declared | {f"{kind}Type": "otype" for kind in things}
        declared |= {f"{kind}Type": "rtype" for kind in (*_DOMAIN_HOLDERS, *self._fits)}
        objects = "".join(f"    {name} - {kind}\n" for name, kind in declared.items())
        facts = "".join(f"    ({fact})\n" for fact in self._facts)
        goal = Goal(self._type, f"{self._thing}Type", f"{self._target}Type").formula()
        return (
            "(define (problem generated)\n  (:domain alfred)\n"
            f"  (:objects\n{objects}  )\n  (:init\n{facts}  )\n  (:goal {goal}))\n"
        )

    def _suits(self, room: rooms.Room) -> bool:
        if self._type == LOOK:
            return room.has_lamp
        return not self._verb or rooms.APPLIANCES[self._verb] in room.furniture

    def _new(self, stem: str, kind: str) -> str:
        # The random part decides the numbering, which must not give away the order of placing.
        name = f"{stem}_bar_{self._rng.randrange(1000):03}_bar_{len(self._declared)}"
        self._declared[name] = kind
        return name

    def _furnish(self, room: rooms.Room) -> None:
        self._facts.append(f"atLocation agent1 {self._new('loc', 'location')}")
        for kind, (fewest, most, fitting) in room.furniture.items():
            location = ""
            for _ in range(self._rng.randint(fewest, most)):
                # As in the real rooms, neighbours sometimes share a location.
                if not location or self._rng.random() > 0.15:
                    location = self._new("loc", "location")
                name = self._new(kind.removesuffix("Basin"), "receptacle")
                if kind.endswith("Basin"):
                    self._declared[name + "_bar_Basin"] = self._declared.pop(name)
                    name += "_bar_Basin"
                self._receptacles.append((name, kind, location))
                self._facts += [f"receptacleType {name} {kind}Type"]
                self._facts += [f"receptacleAtLocation {name} {location}"]
                self._facts += [f"openable {name}"] * (kind in rooms.OPENABLE)
            if location:
                self._fits[kind] = fitting.split()
                self._facts += [f"canContain {kind}Type {thing}Type" for thing in self._fits[kind]]

    def _kinds_of_thing(self) -> list[str]:
        return sorted({thing for fitting in self._fits.values() for thing in fitting})

    def _possible_goals(self) -> list[tuple[str, str]]:
        if self._type == LOOK:
            return [(thing, rooms.LAMP) for thing in self._kinds_of_thing()]
        return [
            (thing, target)
            for target, fitting in self._fits.items()
            for thing in fitting
            if not self._verb or thing in _HAS[f"{self._verb}able"]
            if any(thing in others for kind, others in self._fits.items() if kind != target)
        ]

    def _fill(self) -> None:
        for kind in self._kinds_of_thing():
            spots = [r for r in self._receptacles if kind in self._fits[r[1]]]
            count = self._rng.choice((0, 1, 1, 2, 3))
            if kind == self._thing:
                spots = [spot for spot in spots if spot[1] != self._target]
                count = max(count, 2 if self._type == PLACE_TWO else 1)
            for _ in range(count):
                name = self._add_thing(kind, self._rng.choice(spots))
                self._facts.append(f"pickupable {name}")
                self._facts += [f"{what} {name}" for what, kinds in _HAS.items() if kind in kinds]

    def _add_thing(self, kind: str, spot: tuple[str, str, str]) -> str:
        name = self._new(kind, "object")
        self._facts += [f"objectType {name} {kind}Type", f"inReceptacle {name} {spot[0]}"]
        self._facts.append(f"objectAtLocation {name} {spot[2]}")
        return name
