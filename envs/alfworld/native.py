"""Our engine: ALFWorld's rules in plain Python. `wording.py` credits its sentences."""

from collections.abc import Callable
from copy import copy

from harness_gym.envs.alfworld.game import Game
from harness_gym.envs.alfworld.goals import LOOK, PLACE_TWO, TREATMENTS
from harness_gym.envs.alfworld.wording import (
    DESCRIPTIONS,
    HELP,
    NOTHING_HAPPENS,
    WELCOME,
    Dialect,
    listed,
)

# A rule, and the object and the receptacle that it applies to.
_Move = tuple[Callable[["NativeEngine", str, str], str], str, str]

RESULTS = {"clean": "clean", "heat": "hot", "cool": "cool"}
_UNDOES = {"heat": "cool", "cool": "hot"}
_APPLIANCES = {"sinkbasintype": "clean", "microwavetype": "heat", "fridgetype": "cool"}
_KNIVES = ("knifetype", "butterknifetype")


class NativeEngine:
    """One play of one game. Read its state freely, and change it only through `step`.

    `location` is the player's, `holding` is an object's name or "", `contents` maps a receptacle
    to what is in it, `opened` holds receptacles, and `states` maps "clean", "hot", "cool",
    "sliced" and "toggled" to objects.
    """

    def __init__(
        self, game: Game, dialect: Dialect | None = None, accept_both: bool = False
    ) -> None:
        self.game = game
        self.dialect = dialect or game.dialect
        self._accept_both = accept_both
        self._admissible: list[str] | None = None
        self.reset()

    def reset(self) -> str:
        game = self.game
        self.location, self.holding = game.start, ""
        # The values are replaced and never changed, so the game's own can be shared.
        self.contents, self.states = dict(game.contents), dict(game.states)
        self.opened, self._things_at = game.opened, game.things_at
        self._taken_from: frozenset[tuple[str, str]] = frozenset()
        self._refresh()
        if self.here:
            view = self._look("", "")
        else:
            view = _mid_room(sorted(game.location_of, key=game.order.__getitem__))
        self.feedback = f"{WELCOME}\n\n{view}\n\n{game.task}"
        return self.feedback

    def step(self, command: str) -> str:
        command = self.dialect.translate(command) if self._accept_both else command
        command = command.strip()
        if move := self._moves.get(command):
            self.feedback = move[0](self, move[1], move[2])
        elif (receptacle := self.game.trips.get(command)) and receptacle not in self.here:
            self.feedback = self._go(receptacle)
        else:
            self.feedback = NOTHING_HAPPENS
        return self.feedback

    @property
    def admissible_commands(self) -> list[str]:
        if self._admissible is None:
            commands = [*self.game.trips, *self._moves]
            for receptacle in self.here:
                commands.remove(f"go to {receptacle}")
            commands.sort()
            self._admissible = commands
        return self._admissible.copy()

    def copy(self) -> "NativeEngine":
        """An independent engine in the same state, for search."""
        twin = copy(self)
        twin.contents, twin.states = dict(self.contents), dict(self.states)
        return twin

    def native(self) -> "NativeEngine":
        return self

    def close(self) -> None:
        pass

    def treatment_at(self, receptacle: str) -> str:
        """What this receptacle does to an object: "clean", "heat", "cool" or ""."""
        kind = self.game.type_of.get(receptacle, "")
        if kind == "sinktype" and self.dialect.sinks_clean:
            return "clean"
        return _APPLIANCES.get(kind, "")

    def _refresh(self) -> None:
        """Works out what can be done here, and whether the game is won."""
        game, held = self.game, self.holding
        self.here = game.receptacles_at.get(self.location, ())
        moves = dict(_ALWAYS_WITH_HELP if self.dialect.has_help else _ALWAYS)
        lamps, portable = game.able["toggleable"], game.able["pickupable"]
        for receptacle in self.here:
            inside = self.contents.get(receptacle, ())
            moves[f"examine {receptacle}"] = (NativeEngine._show, "", receptacle)
            if receptacle in game.openable and receptacle not in self.opened:
                moves[f"open {receptacle}"] = (NativeEngine._open, "", receptacle)
            else:
                if receptacle in game.openable:
                    moves[f"close {receptacle}"] = (NativeEngine._close, "", receptacle)
                if not held:
                    for thing in inside:
                        if thing in portable:
                            move = (NativeEngine._take, thing, receptacle)
                            moves[f"take {thing} from {receptacle}"] = move
                elif (game.type_of.get(receptacle), game.type_of.get(held)) in game.fits:
                    moves[self.dialect.put(held, receptacle)] = (
                        NativeEngine._put,
                        held,
                        receptacle,
                    )
            if lamps:
                for lamp in lamps.intersection(inside):
                    moves[f"use {lamp}"] = (NativeEngine._use, lamp, "")
            if (
                held
                and (verb := self.treatment_at(receptacle))
                and held in game.able[f"{verb}able"]
            ):
                moves[f"{verb} {held} with {receptacle}"] = (NativeEngine._treat, held, receptacle)
        if held:
            moves[f"examine {held}"] = (NativeEngine._describe, held, "")
            if game.type_of.get(held) in _KNIVES:
                for thing in game.able["sliceable"]:
                    if (thing, self.location) in self._things_at:
                        moves[f"slice {thing} with {held}"] = (NativeEngine._slice, thing, "")
        self._moves = moves
        self._admissible = None
        self.won = self._goal_holds()

    def _goal_holds(self) -> bool:
        game = self.game
        task_type, wanted = game.goal.task_type, game.wanted
        if task_type == LOOK:
            return self.holding in wanted and any(
                lamp in self.contents.get(receptacle, ())
                for lamp in self.states["toggled"].intersection(
                    game.targets, game.able["toggleable"]
                )
                for receptacle in self.here
            )
        if verb := TREATMENTS.get(task_type):
            wanted = wanted & self.states[RESULTS[verb]] & game.able[f"{verb}able"]
            if not wanted:
                return False
        needed = 2 if task_type == PLACE_TWO else 1
        for target in game.targets:
            inside = self.contents.get(target)
            if inside and len(wanted.intersection(inside)) >= needed:
                return True
        return False

    def _go(self, receptacle: str) -> str:
        self.location = self.game.location_of[receptacle]
        self._refresh()
        place = self.location if self.dialect.arrives_at_location else receptacle
        return f"You arrive at {place}. {self._show('', receptacle)}"

    def _show(self, _: str, receptacle: str) -> str:
        if receptacle not in self.game.openable:
            return f"On the {receptacle}, you see {listed(self.contents.get(receptacle, ()))}."
        if receptacle not in self.opened:
            return f"The {receptacle} is closed."
        inside = listed(self.contents.get(receptacle, ()))
        return f"The {receptacle} is open. In it, you see {inside}."

    def _open(self, _: str, receptacle: str) -> str:
        self.opened |= {receptacle}
        self._refresh()
        return f"You open the {receptacle}. {self._show('', receptacle)}"

    def _close(self, _: str, receptacle: str) -> str:
        self.opened -= {receptacle}
        self._refresh()
        return f"You close the {receptacle}."

    def _take(self, thing: str, receptacle: str) -> str:
        # An object that is in a second receptacle stays in that one too.
        self.contents[receptacle] = tuple([x for x in self.contents[receptacle] if x != thing])
        self._things_at -= {(thing, self.location)}
        self._taken_from |= {(thing, receptacle)}
        self.holding = thing
        self._refresh()
        return f"You pick up the {thing} from the {receptacle}."

    def _put(self, thing: str, receptacle: str) -> str:
        inside = {thing, *self.contents.get(receptacle, ())}
        self.contents[receptacle] = tuple(sorted(inside, key=self.game.order.__getitem__))
        self._things_at |= {(thing, self.location)}
        self._taken_from -= {(thing, receptacle)}
        self.holding = ""
        self._refresh()
        return f"You {self.dialect.put(f'the {thing}', f'the {receptacle}')}."

    def _treat(self, thing: str, receptacle: str) -> str:
        verb = self.treatment_at(receptacle)
        if verb in _UNDOES:
            self.states[_UNDOES[verb]] -= {thing}
        self._mark(thing, RESULTS[verb])
        return f"You {verb} the {thing} using the {receptacle}."

    def _use(self, lamp: str, _: str) -> str:
        self._mark(lamp, "toggled")
        return f"You turn on the {lamp}."

    def _slice(self, thing: str, _: str) -> str:
        self._mark(thing, "sliced")
        return f"You sliced the {thing} with the {self.holding}."

    def _mark(self, thing: str, state: str) -> None:
        self.states[state] |= {thing}
        self.won = self._goal_holds()

    def _describe(self, thing: str, _: str) -> str:
        game = self.game
        if thing in game.nested:
            return f"This is a normal {thing}. In it, you see {listed(game.nested[thing])}."
        states = {state for state, things in self.states.items() if thing in things}
        for needed, words in DESCRIPTIONS:
            if needed <= states:
                return f"This is a {words} {thing}."
        if "toggled" in states and thing in game.able["toggleable"]:
            return f"This {thing} is on."
        if "sliced" in states and thing in game.able["sliceable"]:
            return f"This is a sliced {thing}."
        return f"There's nothing special about {thing}."

    def _look(self, _: str, __: str) -> str:
        if not self.here:
            return _mid_room([])
        # Upstream means "not in a receptacle", but knows that only of what was once taken out.
        loose = [
            thing
            for thing, receptacle in self._taken_from
            if receptacle in self.here and (thing, self.location) in self._things_at
        ]
        loose.sort(key=self.game.order.__getitem__)
        return f"You are facing the {listed(self.here, '')}. Next to it, you see {listed(loose)}."

    def _inventory(self, _: str, __: str) -> str:
        if self.holding:
            return f"You are carrying: a {self.holding}."
        return "You are not carrying anything."

    def _help(self, _: str, __: str) -> str:
        return HELP


_ALWAYS: dict[str, _Move] = {
    "inventory": (NativeEngine._inventory, "", ""),
    "look": (NativeEngine._look, "", ""),
}
_ALWAYS_WITH_HELP: dict[str, _Move] = {**_ALWAYS, "help": (NativeEngine._help, "", "")}


def _mid_room(receptacles: list[str]) -> str:
    seen = listed(receptacles)
    return f"You are in the middle of a room. Looking quickly around you, you see {seen}."
