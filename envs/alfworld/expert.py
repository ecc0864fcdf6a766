"""A scripted expert. It reads the game's state, so it never searches the room."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import Any

import gymnasium as gym

from harness_gym.envs.alfworld.engines import Engine
from harness_gym.envs.alfworld.goals import LOOK, PLACE_TWO, TREATMENTS
from harness_gym.envs.alfworld.native import RESULTS, NativeEngine


def expert_plan(engine: Engine) -> list[str] | None:
    """Solves an ALFWorld game from its present state, by reading what is hidden from a player.

    Args:
        engine: The game, such as `env.unwrapped.engine`.

    Returns:
        Commands that win: an empty list if the game is won, and None if it cannot be.
    """
    state = engine.native()
    if state.won:
        return []
    for commands in sorted(_drafts(state), key=len):
        trial = state.copy()
        for count, command in enumerate(commands, 1):
            trial.step(command)
            if trial.won:
                return commands[:count]
    # What is in hand may be needed in a receptacle, as a lamp is.
    draft, trial = _Draft(state), state.copy()
    draft.free_hands()
    for command in draft.commands:
        trial.step(command)
    rest = expert_plan(trial) if draft.commands else None
    return None if rest is None else draft.commands + rest


class Expert:
    """A policy for one ALFWorld chat env: from an observation to the next message."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env: Any = env.unwrapped

    def __call__(self, observation: object) -> Any:
        episode = self._env.episode
        if episode.error or episode.dialogue.phase == "summarize":
            return "I am part of the way through my plan."
        if (plan := expert_plan(episode.world.unwrapped.engine)) is None:
            return "This task cannot be done."
        return self._env.action_for("act", command=plan[0] if plan else "look")


class _Draft:
    """Writes commands without checking that they work."""

    def __init__(self, state: NativeEngine) -> None:
        self.commands: list[str] = []
        self._state, self._game = state, state.game
        self._location, self._holding, self._opened = state.location, state.holding, state.opened

    def go(self, receptacle: str) -> None:
        if self._game.location_of[receptacle] != self._location:
            self._location = self._game.location_of[receptacle]
            self.commands.append(f"go to {receptacle}")

    def fetch(self, thing: str, source: str) -> None:
        if self._holding == thing:
            return
        self.free_hands()
        self._reach(source)
        self.commands.append(f"take {thing} from {source}")
        self._holding = thing

    def put(self, receptacle: str) -> None:
        self._reach(receptacle)
        self.commands.append(self._state.dialect.put(self._holding, receptacle))
        self._holding = ""

    def _reach(self, receptacle: str) -> None:
        self.go(receptacle)
        if self._is_shut(receptacle):
            self._opened |= {receptacle}
            self.commands.append(f"open {receptacle}")

    def _is_shut(self, receptacle: str) -> bool:
        return receptacle in self._game.openable and receptacle not in self._opened

    def free_hands(self) -> None:
        if not self._holding:
            return
        game = self._game
        kind = game.type_of.get(self._holding)
        spots = [
            (location != self._location, self._is_shut(receptacle), receptacle)
            for receptacle, location in game.location_of.items()
            if (game.type_of.get(receptacle), kind) in game.fits
        ]
        if spots:
            self.put(min(spots)[2])


def _drafts(state: NativeEngine) -> Iterator[list[str]]:
    """A plan for each choice of object, of the place to take it from, and of target."""
    game = state.game
    finds = [(state.holding, "")] if state.holding in game.wanted else []
    finds += _finds(state, game.wanted - {state.holding})
    if game.goal.task_type == LOOK:
        for find, (lamp, stand) in product(finds, _finds(state, frozenset(game.targets))):
            draft = _Draft(state)
            draft.fetch(*find)
            draft.go(stand)
            yield draft.commands + ([] if lamp in state.states["toggled"] else [f"use {lamp}"])
        return
    for target in game.targets:
        if game.goal.task_type == PLACE_TWO:
            yield from _deliveries_of_two(state, finds, target)
        else:
            yield from _deliveries(state, finds, target)


def _deliveries(
    state: NativeEngine, finds: list[tuple[str, str]], target: str
) -> Iterator[list[str]]:
    verb = TREATMENTS.get(state.game.goal.task_type, "")
    appliances = [r for r in state.game.location_of if verb and state.treatment_at(r) == verb]
    for thing, source in finds:
        is_ready = not verb or thing in state.states[RESULTS[verb]]
        for appliance in [""] if is_ready else appliances:
            draft = _Draft(state)
            draft.fetch(thing, source)
            if appliance:
                draft.go(appliance)
                draft.commands.append(f"{verb} {thing} with {appliance}")
            if target in state.game.location_of:
                draft.put(target)
            yield draft.commands


def _deliveries_of_two(
    state: NativeEngine, finds: list[tuple[str, str]], target: str
) -> Iterator[list[str]]:
    if target not in state.game.location_of:
        return
    there = state.game.wanted.intersection(state.contents.get(target, ()))
    for chosen in permutations([find for find in finds if find[0] not in there], 2 - len(there)):
        # What is in hand goes first, and an object that is in two places is still only one.
        if len(chosen) == 2 and chosen[1][0] in (chosen[0][0], state.holding):
            continue
        draft = _Draft(state)
        for find in chosen:
            draft.fetch(*find)
            draft.put(target)
        yield draft.commands


def _finds(state: NativeEngine, things: frozenset[str]) -> list[tuple[str, str]]:
    return [
        (thing, receptacle)
        for receptacle in state.game.location_of
        for thing in state.contents.get(receptacle, ())
        if thing in things
    ]
