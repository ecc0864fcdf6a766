"""A scripted ALFWorld player that has to search, to measure a bank with no model at all."""

import re
from collections.abc import Generator
from typing import Any, cast

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.envs.alfworld.wording import GRAMMARS, NOTHING_HAPPENS
from harness_gym.envs.bpe.alfworld_rules import ALFWorldRules, furniture_in, kind_of
from harness_gym.rollouts import EpisodeRecord, Policy, run_episode
from harness_space import Briefing, ToolCall, ToolResult
from harness_space.dialogue import Observation

Script = Generator[tuple[str, dict[str, str]], str, None]

_FILLERS = r"(?:(?:a|some|the|two|clean|hot|cool) )*"
_GOAL = re.compile(rf"(?:look at|\w+) {_FILLERS}(\w+) .*?(\w+)\.?")
_TREATMENTS = {"clean": "sinkbasin", "heat": "microwave", "cool": "fridge"}


def play_searcher(
    env: gym.Env[Any, Any], policy: Policy | None = None, **pins: Any
) -> EpisodeRecord:
    """Plays an ALFWorld episode by a script, as the `play` of `evaluate` or `evolve`.

    The script asks `recall` once, looks there first, then all round the room. It reads only the
    task's text and the results of its own calls.

    Args:
        env: A `HarnessBPE-ALFWorld-v0` env.
        policy: Not used.
        **pins: The `task`, `harness` and `seed` of `run_episode`.

    Returns:
        The episode's record.
    """
    core = cast(HarnessEnv, env.unwrapped)
    script: Script | None = None

    def act(observation: Observation) -> Any:
        nonlocal script
        dialogue = core.episode.dialogue
        if dialogue.phase == "summarize":
            return "I am still working on the task."
        try:
            if script is None:
                script = _Searcher(core.episode.world.briefing).play()
                tool, arguments = next(script)
            else:
                last = next(step for step in reversed(dialogue.steps) if step.calls)
                tool, arguments = script.send(last.calls[0].output)
        except StopIteration:
            # With nothing left to try, it waits for the turn limit.
            tool, arguments = "act", {"command": "look"}
        return core.action_for(tool, **arguments)

    return run_episode(env, act, **pins)


class _Searcher:
    def __init__(self, briefing: Briefing) -> None:
        self._memory = ALFWorldRules(briefing.task)
        self._unsearched = furniture_in(briefing.task)
        self._can_recall = any(tool.name == "recall" for tool in briefing.tools)
        self._dialect = GRAMMARS["old" if "in/on" in " ".join(briefing.rules) else "new"]
        self._seen: dict[str, str] = {}
        self._at = ""

    def play(self) -> Script:
        if not (goal := _GOAL.fullmatch(self._memory.objective)):
            return
        kind, target = goal.groups()
        if self._can_recall:
            answer = yield "recall", {"text": f"where to find {kind}"}
            hint = re.search(rf"^- {kind}: (.*)", answer, re.MULTILINE)
            likely = hint[1].split(", ") if hint else []
            rank = {place: number for number, place in enumerate(likely)}
            self._unsearched.sort(key=lambda place: rank.get(kind_of(place), len(rank)))
        delivered: set[str] = set()
        while True:
            yield from self._search(kind, delivered)
            if not (thing := self._known(kind, delivered)):
                return
            delivered.add(thing)
            yield from self._reach(self._seen[thing])
            yield from self._do(f"take {thing} from {self._seen[thing]}")
            yield from (self._light(target) if "lamp" in target else self._deliver(thing, target))

    def _light(self, kind: str) -> Script:
        yield from self._search(kind, set())
        if lamp := self._known(kind, set()):
            yield from self._go(self._seen[lamp])
            yield from self._do(f"use {lamp}")

    def _deliver(self, thing: str, target: str) -> Script:
        for verb, appliance in _TREATMENTS.items():
            if verb in self._memory.task_type:
                yield from self._go(f"{appliance} 1")
                yield from self._do(f"{verb} {thing} with {appliance} 1")
        yield from self._reach(f"{target} 1")
        yield from self._do(self._dialect.put(thing, f"{target} 1"))

    def _search(self, kind: str, done: set[str]) -> Script:
        while self._unsearched and not self._known(kind, done):
            place = self._unsearched[0]
            yield from self._reach(place)
            self._unsearched = [each for each in self._unsearched if each != place]

    def _known(self, kind: str, done: set[str]) -> str:
        return next((x for x in self._seen if kind_of(x) == kind and x not in done), "")

    def _reach(self, place: str) -> Script:
        yield from self._go(place)
        if "closed" in self._memory.belief.nodes.get(place, ()):
            yield from self._do(f"open {place}")

    def _go(self, place: str) -> Script:
        if place != self._at:
            self._at = place
            answer = yield from self._ask(f"go to {place}")
            # Neighbours may share one spot, and the game refuses a walk of no length.
            if answer.startswith(NOTHING_HAPPENS):
                yield from self._do(f"examine {place}")

    def _do(self, command: str) -> Script:
        yield from self._ask(command)

    def _ask(self, command: str) -> Generator[tuple[str, dict[str, str]], str, str]:
        answer = yield "act", {"command": command}
        self._memory.observe(ToolCall("act", {"command": command}), ToolResult(answer))
        # Belief forgets all but its newest edges.
        for edge in self._memory.belief.edges.values():
            if edge.relation != "held_by":
                self._seen[edge.subject] = edge.place
        return answer
