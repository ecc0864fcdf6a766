"""Trains the small policy under each set of harnesses, and scores it on harnesses it never saw."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter
from statistics import fmean
from typing import Any, cast

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.envs.alfworld import Expert
from harness_gym.miniature.features import Vector
from harness_gym.miniature.policy import Actor, Learner
from harness_gym.rollouts import EpisodeRecord, run_episode
from harness_gym.schedule.schedule import Row, Schedule
from harness_gym.training import grpo_advantages
from harness_space import harness_set, load_space
from harness_space.hashing import stable_hash

START = "no RL"
ARMS = (START, "one harness", "18 at random", "the array")


@dataclass(frozen=True)
class Budget:
    """What every arm gets. Each test game is played under one held-out harness, and the base."""

    lessons: int = 12
    lesson_rate: float = 0.05
    steps: int = 80
    tasks_per_step: int = 4
    rollouts: int = 4
    learning_rate: float = 0.008
    max_turns: int = 40
    training_games: int = 360
    test_games: int = 216


@dataclass(frozen=True)
class Run:
    """One arm under one seed. `curve` is each step's training score; the rest are test scores."""

    arm: str
    seed: int
    harnesses: list[str]
    curve: list[float]
    held_out: float
    base: float
    by_realization: dict[str, float]


def arm_harnesses(arm: str, seed: int) -> list[str]:
    if arm == START:
        return []
    if arm == "one harness":
        return [load_space().base.name]
    if arm == "the array":
        return [harness.name for harness in harness_set("train")]
    allowed = {harness.name for harness in set(harness_set("all")) - set(harness_set("heldout"))}
    return sorted(allowed, key=lambda name: stable_hash("miniature", seed, name))[:18]


def run_arm(arm: str, seed: int, budget: Budget) -> Run:
    """Arms with one seed meet the same games in the same order, and take the same test."""
    harnesses = arm_harnesses(arm, seed)
    learner = Learner(budget.learning_rate, _taught_weights(seed, budget))
    curve = _train(learner, harnesses, seed, budget) if harnesses else []
    space, held_out = load_space(), [harness.name for harness in harness_set("heldout")]
    records = _test(learner.weights, held_out, seed, budget)
    under: dict[str, list[EpisodeRecord]] = {}
    for record in records:
        for realization in space.harness(record.harness).realizations:
            under.setdefault(realization.label, []).append(record)
    base = _score(_test(learner.weights, [space.base.name], seed, budget))
    by_realization = {label: _score(under[label]) for label in sorted(under)}
    return Run(arm, seed, harnesses, curve, _score(records), base, by_realization)


def _taught_weights(seed: int, budget: Budget) -> Vector:
    """Stands in for pretraining: from blank weights, too few episodes win for RL to begin."""
    learner, base = Learner(budget.lesson_rate), [load_space().base.name]
    with closing(_env(_training_games(seed, budget), budget, harnesses=base)) as env:
        schedule = Schedule(env, budget.lessons, budget.tasks_per_step, seed)
        for _, rows in groupby(schedule, itemgetter("step")):
            pupils = []
            for row in rows:
                pupils.append(Actor(learner.weights, seed))
                run_episode(env, partial(pupils[-1].imitate, Expert(env)), **_pins(row))
            learner.update(pupils, [1.0] * len(pupils))
    return learner.weights


def _train(learner: Learner, harnesses: list[str], seed: int, budget: Budget) -> list[float]:
    # With one harness a task is repeated, so that every arm sees each task on two steps running.
    pairing = "nearest" if len(harnesses) > 1 else "repeat"
    games, curve = _training_games(seed, budget), []
    with closing(_env(games, budget, harnesses=harnesses, k=2, pairing=pairing)) as env:
        schedule = Schedule(env, budget.steps, budget.tasks_per_step, seed)
        for _, rows in groupby(schedule, itemgetter("step")):
            actors, records = [], []
            for row in rows:
                for rollout in range(budget.rollouts):
                    actors.append(Actor(learner.weights, stable_hash(row["seed"], rollout)))
                    records.append(run_episode(env, actors[-1], **_pins(row)))
            curve.append(_score(records))
            learner.update(actors, grpo_advantages(records))
    return curve


def _test(weights: Vector, harnesses: list[str], seed: int, budget: Budget) -> list[EpisodeRecord]:
    with closing(_env(f"generated:{budget.test_games}:{2 * seed + 1}", budget)) as env:
        # In this order, every harness gets an equal share of each task type.
        tasks = sorted(cast(HarnessEnv, env.unwrapped).task_ids)
        return [
            run_episode(
                env,
                Actor(weights, stable_hash("test", seed, task)),
                task=task,
                harness=harnesses[number % len(harnesses)],
                seed=number,
            )
            for number, task in enumerate(tasks)
        ]


def _training_games(seed: int, budget: Budget) -> str:
    return f"generated:{budget.training_games}:{2 * seed}"


def _pins(row: Row) -> dict[str, Any]:
    return {key: row[key] for key in ("task", "harness", "seed")}


def _env(games: str, budget: Budget, **arguments: Any) -> gym.Env[Any, Any]:
    return gym.make(
        "HarnessScaled-ALFWorld-v0",
        disable_env_checker=True,
        tasks=games,
        show_admissible=True,
        max_turns=budget.max_turns,
        **arguments,
    ).unwrapped


def _score(records: list[EpisodeRecord]) -> float:
    # Nothing here can fail by chance, so an unscored episode is a fault and must not be hidden.
    for record in records:
        if record.score is None:
            raise RuntimeError(f"{record.task} under {record.harness} failed: {record.error}")
    return fmean(record.score or 0.0 for record in records)
