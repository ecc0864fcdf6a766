"""The static baseline: fixed levers, with demonstrations that DSPy's BootstrapFewShot picks."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import gymnasium as gym

from harness_gym.controllers.levers.configuration import STATIC
from harness_gym.controllers.levers.controller import LeverController
from harness_gym.controllers.levers.env import LeversEnv, levers_env
from harness_gym.controllers.levers.memory import Example
from harness_gym.rollouts import CollectionError, EpisodeRecord, Job, Policy
from harness_gym.rollouts.giving_up import GiveUpRule, failure_in_words
from harness_gym.rollouts.progress import log_ending
from harness_gym.rollouts.spending import Plan, Spending
from harness_gym.rollouts.worker import WorkerSetup
from harness_space.errors import UsageError, whole_number
from harness_space.hashing import stable_hash

_GIVE_UP_AFTER = 3


def compile_static(
    env: gym.Env[Any, Any],
    policy: Policy | None = None,
    *,
    demonstrations: int = 4,
    limit: int = 32,
    seed: int = 0,
    progress: bool = False,
    spending: Spending | None = None,
) -> tuple[LeverController, list[EpisodeRecord]]:
    """Builds the static baseline: fixed levers, with won episodes that DSPy keeps as examples.

    Args:
        env: A levers env.
        policy: The frozen model, if the env was given none.
        demonstrations: The most examples to keep.
        limit: The most training tasks to play, once each.
        seed: Sets the order of the tasks and the episodes' seed.
        progress: Whether to show progress on standard error.
        spending: Counts the run's tokens, and can cap them.

    Returns:
        The baseline, and the records of the episodes that compiling it cost.
    """
    core = levers_env(env)
    policy = policy or core.policy
    if policy is None:
        raise UsageError("give the frozen model, as policy=")
    wanted = whole_number("demonstrations", demonstrations, 1)
    tasks = [task for task in core.task_ids if core.family.profile(task).split == "train"]
    if not tasks:
        raise UsageError(f"{core.family.source} has no training tasks")
    tasks.sort(key=lambda task: stable_hash("compile", seed, task))
    records, rule = [], GiveUpRule(_GIVE_UP_AFTER, tasks)

    tasks, meter = tasks[: whole_number("limit", limit, 1)], spending or Spending()
    jobs = [Job(task, STATIC.name, seed) for task in tasks]
    meter.expect(Plan(WorkerSetup(lambda: env, {}, policy, _play), jobs, at_most=len(jobs)))

    def play(task: str) -> EpisodeRecord | None:
        if meter.stops_before(1):
            return None
        meter.start(aloud=progress)
        records.append(record := core.play(policy, task, STATIC, seed))
        meter.add(record)
        log_ending(record)
        rule.note(record)
        rule.check()
        return record

    kept = _bootstrap(play, tasks, wanted)
    if all(record.score is None for record in records):
        raise CollectionError(f"no episode was scored: {failure_in_words(records[-1])}")
    return _controller(core, kept, seed), records


def _play(
    env: gym.Env[Any, Any], policy: Policy, *, task: str, harness: str, seed: int
) -> EpisodeRecord:
    return levers_env(env).play(policy, task, STATIC, seed)


def _controller(env: LeversEnv, kept: list[Example], seed: int) -> LeverController:
    domain, subtypes = env.family.profile(env.task_ids[0]).domain, env.family.subtypes
    return LeverController(
        domain, subtypes, "static", demonstrations=kept, weights=env.weights, seed=seed
    )


def _bootstrap(
    play: Callable[[str], EpisodeRecord | None], tasks: list[str], wanted: int
) -> list[Example]:
    """The predictor plays a whole episode through our policy, so DSPy itself calls no model."""
    # Otherwise LiteLLM, which DSPy may import, downloads a price list.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    try:
        import dspy
    except ImportError:
        raise UsageError(
            'compiling the baseline needs `pip install ".[dspy]"` in a clone'
        ) from None

    class Agent(dspy.Predict):  # type: ignore[misc]
        def forward(self, task: str) -> Any:
            if (record := play(task)) is None:
                return dspy.Prediction(won=False)
            shown = {name: record.evidence.get(name, "") for name in ("request", "work")}
            prediction = dspy.Prediction(**shown, won=record.score == 1)
            dspy.settings.trace.append((self, {"task": task}, prediction))
            return prediction

    optimiser = dspy.BootstrapFewShot(
        metric=lambda example, prediction, trace=None: prediction.won,
        max_bootstrapped_demos=wanted,
        # A labelled example would be the hidden solution.
        max_labeled_demos=0,
        max_errors=1,
    )
    trainset = [dspy.Example(task=task).with_inputs("task") for task in tasks]
    with redirect_stdout(sys.stderr):
        compiled = optimiser.compile(Agent("task -> request, work, won"), trainset=trainset)
    return [Example(demo.task, demo.request, demo.work, True) for demo in compiled.demos]
