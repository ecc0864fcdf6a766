"""Keeps the comparison fair: all arms meet the same tasks, and no held-out harness is trained on.

In a short episode some realizations never act, so harnesses with different names can be alike.
"""

import re
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, cast

from harness_gym.envs import HarnessEnv
from harness_gym.experiment.definition import ArmRun, Experiment, Test
from harness_gym.experiment.run_state import RunState
from harness_gym.training.recipe import EnvChoice
from harness_space import Harness, Space, UsageError, harness_set
from harness_space.dialogue import DialogueOptions
from orthogonal_designs.avoiding import Run, random_runs

_RANDOM = re.compile(r"random(?::\d+(?::(\d+))?)?")


@dataclass(frozen=True)
class EnvFacts:
    harnesses: tuple[Harness, ...]
    k: int
    tasks: int
    max_turns: int

    @property
    def space(self) -> Space:
        return self.harnesses[0].space


def facts_of(env: EnvChoice) -> EnvFacts:
    return _facts(env.model_dump_json())


@cache
def _facts(choice: str) -> EnvFacts:
    env = EnvChoice.model_validate_json(choice)
    with closing(env.make()) as made:
        core = cast(HarnessEnv, made.unwrapped)
        turns = env.arguments.get("max_turns", DialogueOptions().max_turns)
        return EnvFacts(core.harnesses, core.assigner.k, len(core.task_ids), turns)


def fair_arguments(run: ArmRun) -> dict[str, Any]:
    """Changes to the arguments of the run's env. Once it has begun training, they are fixed."""
    state = RunState.of(run)
    if not run.is_trained or state.has_begun(run):
        return state.fair_arguments
    given, own, changes = run.recipe.env.arguments, facts_of(run.recipe.env), dict[str, Any]()
    if own.k == 1 and "pairing" not in given and (k := _usual_k(run.experiment)):
        # A task stays for k steps, so this arm would otherwise meet k times as many.
        changes |= {"k": k, "pairing": "repeat"}
    if drawn := _RANDOM.fullmatch(str(given.get("harnesses"))):
        avoided = set[Run]()
        for test in run.experiment.tests.values():
            if (held := _held_out(test)) and held.space == own.space:
                alike = _alike(held, harness_set("train", held.space))
                avoided |= _alike(held, tuple(h for h in held.harnesses if h.levels not in alike))
                avoided |= {each.levels for each in held.harnesses}
        if any(each.levels in avoided for each in own.harnesses):
            runs = random_runs(own.space.levels, len(own.harnesses), avoided, int(drawn[1] or 0))
            if len(runs) == len(own.harnesses):
                changes["harnesses"] = [own.space.at(levels).name for levels in runs]
    return changes


def not_held_out(experiment: Experiment, test: Test) -> list[str]:
    """The test's harnesses that act as one does under which some run trains."""
    held = _held_out(test)
    return list(_not_held_out(experiment.model_dump_json(), held)) if held else []


def _usual_k(experiment: Experiment) -> int | None:
    runs = experiment.model_copy(update={"seeds": 1}).runs()
    return min({facts_of(run.recipe.env).k for run in runs if run.is_trained} - {1}, default=None)


@cache
def _not_held_out(definition: str, held: EnvFacts) -> list[str]:
    experiment = Experiment.model_validate_json(definition)
    envs = [experiment.warm_start.env] if experiment.warm_start else []
    envs += [
        run.recipe.env.changed(fair_arguments(run)) for run in experiment.runs() if run.is_trained
    ]
    alike = set[Run]()
    for trained in map(facts_of, envs):
        # An arm that names a held-out harness means to train on it.
        if trained.space == held.space and set(trained.harnesses).isdisjoint(held.harnesses):
            alike |= _alike(held, trained.harnesses)
    names = [each.name for each in held.harnesses if each.levels in alike]
    if len(names) == len(held.harnesses):
        raise UsageError(
            f"with max_turns={held.max_turns}, every held-out harness acts as one that an arm "
            "trains under; allow more turns"
        )
    return names


def harnesses_of(test: Test) -> tuple[Harness, ...]:
    facts = facts_of(test.env)
    return harness_set(test.harnesses, facts.space) if test.harnesses else facts.harnesses


def idle_realizations(test: Test) -> str:
    """In words, those that the test's episodes are too short to exercise."""
    facts = facts_of(test.env)
    clauses = []
    for component, classes in zip(facts.space.components, _classes(facts), strict=True):
        for first, *others in dict.fromkeys(classes):
            if labels := [component.realizations[level].label for level in others]:
                verb = "act" if others[1:] else "acts"
                clauses.append(
                    f"{' and '.join(labels)} {verb} as {component.realizations[first].label}"
                )
    if not clauses:
        return ""
    return (
        f"With max_turns={facts.max_turns}, {'; '.join(clauses)}. The tasks cannot exercise them."
    )


def _held_out(test: Test) -> EnvFacts | None:
    """None unless it plays a held-out set whose wording is fixed."""
    facts = facts_of(test.env)
    if facts.space.has_draws or test.harnesses == "shifted":
        return None
    for name in ("heldout", "heldout-orthogonal"):
        try:
            if (chosen := harnesses_of(test)) == harness_set(name, facts.space):
                return EnvFacts(chosen, facts.k, facts.tasks, facts.max_turns)
        except UsageError:
            continue
    return None


def _alike(test: EnvFacts, harnesses: tuple[Harness, ...]) -> set[Run]:
    classes = _classes(test)
    return {
        levels
        for harness in harnesses
        for levels in product(*(own[n] for own, n in zip(classes, harness.levels, strict=True)))
    }


@cache
def _classes(test: EnvFacts) -> list[list[tuple[int, ...]]]:
    """For each level of each component, the levels that act alike."""
    space, found = test.space, []
    for place, count in enumerate(space.levels):
        alike = defaultdict(list)
        for level in range(count):
            harness = space.at([level * (n == place) for n in range(len(space.levels))])
            alike[level if space.has_draws else _what_acts(harness, test.max_turns)].append(level)
        by_level = {level: tuple(levels) for levels in alike.values() for level in levels}
        found.append([by_level[level] for level in range(count)])
    return found


def _what_acts(harness: Harness, max_turns: int) -> str:
    settings = harness.settings
    context, workflow = settings.context, settings.workflow
    idle: dict[str, Any] = {}
    # Turns spent on a workflow's own tools are free, so there may be more than `max_turns`.
    if not workflow.tools:
        by_size = context.compact_at_chars and max_turns > 1
        if not (context.rebuild or by_size or (context.compact_at or max_turns) < max_turns):
            idle["context"] = True
        if (workflow.verify_every or max_turns) >= max_turns:
            idle["workflow"] = {"verify", "verify_every"}
        if max_turns == 1:
            idle["observation"] = True
    return settings.model_dump_json(exclude=idle)
