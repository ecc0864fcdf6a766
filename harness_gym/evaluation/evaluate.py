"""Plays a design, and reports on it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self

from pydantic import Field, SkipValidation, model_validator

from harness_gym.envs import HarnessEnv
from harness_gym.evaluation.design import (
    Design,
    fixed_design,
    outside_design,
    shifted_design,
    smallest_effect_of,
)
from harness_gym.evaluation.judge import Judgements, with_verdicts
from harness_gym.evaluation.result import EvaluationResult
from harness_gym.rollouts import Policy, Spending, run_episode
from harness_gym.rollouts.make_env import EnvSource
from harness_gym.rollouts.worker import OutsidePlay, Play
from harness_gym.runs import NO_FLAG, ClusterOptions, Count, Plan, Run, Study
from harness_gym.runs.folder import EVALUATION, Manifest, name_of
from harness_gym.runs.options import Sentences
from harness_space import UsageError, harness_set

SHIFTED = "shifted"


def evaluate(env: EnvSource, policy: Policy | None = None, **options: Any) -> dict[str, Any]:
    """Plays a policy under many harnesses, and writes a report on which parts it leans on.

    Args:
        env: An env id, or a function that makes an env.
        policy: A callable from an observation to a reply, such as an `OpenAIPolicy`. It may be left
            out if `play` needs none.
        **options: The fields of `Evaluation`, of which `out` is required, and arguments for the
            env, such as `tasks`.

    Returns:
        The contents of `summary.json`, such as `score`, `effects` and `findings`.
    """
    return Evaluation(env=env, policy=policy, **options).execute().to_dict()


class Evaluation(ClusterOptions, Study[EvaluationResult]):
    """Finds which part of a harness a policy leans on."""

    kind = EVALUATION

    harnesses: SkipValidation[str | Iterable[str] | None] = None
    """A set such as heldout, or names joined by commas. Default: a balanced set for each task."""
    runs: Count | None = None
    """Episodes of each task and harness. Default: 1."""
    budget: Count | None = None
    """The exact number of episodes in all, in place of runs."""
    base: bool | None = None
    """Also play the base harness, for the gap. Default: yes, unless you list harnesses."""
    judge: Annotated[Policy | None, NO_FLAG] = None
    """A policy that grades each transcript on six kinds of behaviour."""
    play: Annotated[Play, NO_FLAG] = run_episode
    """Plays one episode in place of `run_episode`, and has its signature."""
    outside: Annotated[Sentences | None, NO_FLAG] = None
    """Names of harnesses, for `play`, that are in no space."""
    title: Annotated[str | None, NO_FLAG] = None
    """The report's title."""
    notes: Annotated[Sentences, NO_FLAG] = Field(default=[])
    """Sentences to show under the report's title."""
    sections: Annotated[list[Any], NO_FLAG] = Field(default=[])
    """Further `Section`s for the report."""

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.runs is not None and self.budget is not None:
            raise UsageError("give a number of runs or a budget of episodes, not both")
        is_composed = self.harnesses is not None or self.base or self.play is run_episode
        if self.outside is not None and is_composed:
            raise UsageError(
                "outside harnesses need a `play` function, and take no harnesses or base"
            )
        return self

    @property
    def model_name(self) -> str:
        return name_of(self.policy or self.play) if self.model is None else self.model

    def plan(self, env: HarnessEnv) -> Plan:
        design, tasks = self._design(env), self.sample(env.task_ids)
        if self.budget is None:
            jobs = design.jobs(tasks, self.runs or 1)
        else:
            jobs = design.jobs_within(tasks, self.budget)
        settings = self.play.harness_settings if isinstance(self.play, OutsidePlay) else {}
        return Plan(
            jobs,
            self.play,
            smallest_effect=partial(smallest_effect_of, jobs, env.space),
            harness_settings=settings,
        )

    def manifest(self, plan: Plan) -> Manifest:
        return replace(super().manifest(plan), title=self.title, notes=self.notes)

    def run(self, run: Run) -> EvaluationResult:
        records = run.play(run.plan.jobs)
        if self.judge is not None:
            deque(records, maxlen=0)
            if not run.is_capped:
                kept = Judgements(run.stored, name_of(self.judge))
                run.stored = kept.fill_in(self.judge, self.concurrency, self.progress, Spending())
        # Without a judge, the report takes each record as it comes, and none is read again.
        judged = with_verdicts(run.stored, records if self.judge is None else None)
        report = run.stored.report(run.plan.space, self.sections, judged)
        return EvaluationResult.of(report, run.stored.manifest.jobs)

    def _design(self, env: HarnessEnv) -> Design:
        space, asked, base = env.space, self.harnesses, self.base
        if self.outside is not None:
            return outside_design(self.outside, self.seed)
        if asked == SHIFTED or (asked is None and env.harnesses == harness_set("train", space)):
            return shifted_design(space, self.seed, base is not False)
        chosen = env.harnesses if asked is None else harness_set(asked, space)
        if base is None:
            # Whoever lists harnesses by name gets exactly those.
            base = any(chosen == harness_set(name, space) for name in space.sets)
        return fixed_design(chosen, self.seed, base)
