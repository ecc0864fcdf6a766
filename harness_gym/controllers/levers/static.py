"""The static baseline: fixed levers, with demonstrations that DSPy's BootstrapFewShot picks."""

import os
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
from pydantic import Field, SkipValidation

from harness_gym.controllers.levers.configuration import STATIC
from harness_gym.controllers.levers.controller import LeverController
from harness_gym.controllers.levers.env import LEVERS_ENV, levers_env
from harness_gym.controllers.levers.memory import Example
from harness_gym.report import Result, Section
from harness_gym.rollouts import CollectionError, EpisodeRecord, Job, Policy
from harness_gym.rollouts.failure_limit import failure_in_words
from harness_gym.rollouts.make_env import EnvSource, build_env
from harness_gym.runs import NO_FLAG, Count, Plan, Run, Study
from harness_space import UsageError
from harness_space.hashing import stable_hash

_GIVE_UP_AFTER = 3


def compile_static(
    env: gym.Env[Any, Any], policy: Policy | None = None, **options: Any
) -> tuple[LeverController, list[EpisodeRecord]]:
    """Builds the static baseline: fixed levers, with won episodes that DSPy keeps as examples.

    Args:
        env: A levers env.
        policy: The frozen model, if the env was given none.
        **options: The fields of `Compilation`, such as `demonstrations` and `limit`.

    Returns:
        The baseline, and the records of the episodes that compiling it cost.
    """
    if (policy := policy or levers_env(env).policy) is None:
        raise UsageError("give the frozen model, as policy=")
    result = Compilation(env=partial(_LeftOpen, env), policy=policy, **options).execute()
    return result.baseline, result.records


class _LeftOpen(gym.Wrapper[Any, Any, Any, Any]):
    def close(self) -> None:
        """The env is the caller's."""


class Compiled(Result, arbitrary_types_allowed=True):
    demonstrations: int
    episodes: int
    tokens: int
    baseline: LeverController = Field(exclude=True)
    records: SkipValidation[list[Any]] = Field(exclude=True)

    def sections(self) -> list[Section]:
        cost = f"Compiling took {self.episodes} episodes and {self.tokens:,} tokens."
        return [Section("", f"Demonstrations kept: {self.demonstrations}. {cost}")]


class Compilation(Study[Compiled]):
    """Plays training tasks under the static levers, until enough are won."""

    env: SkipValidation[EnvSource] = LEVERS_ENV
    """A levers env's id."""
    demonstrations: Count = 4
    """The most examples to keep."""
    limit: Count = 32
    """The most training tasks to play, once each."""
    out: Annotated[Path, NO_FLAG] = Path()
    concurrency: Annotated[Count, NO_FLAG] = 1

    def open_env(self) -> Any:
        return build_env(self.env, self.env_kwargs)

    def episodes_file(self) -> None:
        return None

    def plan(self, env: Any) -> Plan:
        core = levers_env(env)
        if not core.training:
            raise UsageError(f"{core.family.source} has no training tasks")
        self._baseline = LeverController(
            core.domain, core.family.subtypes, "static", weights=core.weights, seed=self.seed
        )
        tasks = sorted(core.training, key=lambda task: stable_hash("compile", self.seed, task))
        jobs = [Job(task, STATIC.name, self.seed) for task in tasks[: self.limit]]
        return Plan(jobs, _play, at_most=len(jobs), give_up_after=_GIVE_UP_AFTER)

    def run(self, run: Run) -> Compiled:
        jobs, records = run.plan.jobs, list[EpisodeRecord]()
        kept = _bootstrap(run.play(jobs), records, len(jobs), self.demonstrations)
        if all(record.score is None for record in records):
            raise CollectionError(f"no episode was scored: {failure_in_words(records[-1])}")
        self._baseline.demonstrations = kept
        return Compiled(
            demonstrations=len(kept),
            episodes=len(records),
            tokens=sum(int(record.terms.get("tokens", 0)) for record in records),
            baseline=self._baseline,
            records=records,
        )


def _play(
    env: gym.Env[Any, Any], policy: Policy, *, task: str, harness: str, seed: int
) -> EpisodeRecord:
    return levers_env(env).play(policy, task, STATIC, seed)


def _bootstrap(
    episodes: Iterator[EpisodeRecord], played: list[EpisodeRecord], most: int, wanted: int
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

    class NextEpisode(dspy.Predict):  # type: ignore[misc]
        def forward(self, number: int) -> Any:
            if (record := next(episodes, None)) is None:
                return dspy.Prediction(won=False)
            played.append(record)
            shown = {name: record.evidence.get(name, "") for name in ("request", "work")}
            prediction = dspy.Prediction(**shown, task=record.task, won=record.score == 1)
            dspy.settings.trace.append((self, {"number": number}, prediction))
            return prediction

    optimiser = dspy.BootstrapFewShot(
        metric=lambda example, prediction, trace=None: prediction.won,
        max_bootstrapped_demos=wanted,
        # A labelled example would be the hidden solution.
        max_labeled_demos=0,
        max_errors=1,
    )
    trainset = [dspy.Example(number=number).with_inputs("number") for number in range(most)]
    with redirect_stdout(sys.stderr):
        student = NextEpisode("number -> task, request, work, won")
        compiled = optimiser.compile(student, trainset=trainset)
    return [Example(demo.task, demo.request, demo.work, True) for demo in compiled.demos]
