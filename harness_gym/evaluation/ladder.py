"""The ladder: one model's score under harnesses that are less and less like those of training."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from harness_gym.envs import HarnessEnv
from harness_gym.evaluation.design import fixed_design
from harness_gym.evaluation.evaluate import Evaluation
from harness_gym.evaluation.judge import with_verdicts
from harness_gym.evaluation.ladder_result import (
    BASE,
    HELD_OUT,
    SEEN_HALF,
    UNSEEN,
    UNSEEN_HALF,
    LadderResult,
)
from harness_gym.evaluation.remembered_names import Name, remembered_names, shown_names
from harness_gym.evaluation.result import EvaluationResult
from harness_gym.report.rows import Row, row_of
from harness_gym.report.transcripts import REMEMBERED
from harness_gym.rollouts import EpisodeRecord, Policy
from harness_gym.rollouts.make_env import EnvSource, make_chat_env
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.runs import NO_FLAG, ClusterOptions, Count, Plan, Run, Study
from harness_gym.runs.folder import StoredRun
from harness_gym.runs.options import Sentences
from harness_gym.stats import smallest_effect
from harness_space import UsageError, harness_set

_FIXED_BY_THE_LADDER = ("space", "harnesses", "base", "budget", "play", "outside")


def evaluate_ladder(env: EnvSource, policy: Policy, **options: Any) -> dict[str, Any]:
    """Scores a policy on ever less familiar harnesses, to show how much it has memorised.

    `out/heldout` gets an evaluation under the base harness and the held-out set, and
    `out/unseen` one under the same names in the unseen space.

    Args:
        env: An env id, or a function that makes an env.
        policy: A callable from an observation to a reply, such as an `OpenAIPolicy`.
        **options: The fields of `Ladder`, of which `out` is required, and arguments for the env.

    Returns:
        The contents of `ladder.json`. Its `drop` is that from the held-out set to unseen draws, and
        `memorised` the part of it in episodes that used a name from training that was not shown.
        `remembered` lists those names.
    """
    return Ladder(env=env, policy=policy, **options).execute().to_dict()


def _listed(given: object) -> object:
    return [given] if isinstance(given, str | os.PathLike) else given


class _UnseenEvaluation(Evaluation):
    """Labels the episodes that went by `familiar` names, so that any report on them says so."""

    familiar: frozenset[Name]

    def run(self, run: Run) -> EvaluationResult:
        result = super().run(run)
        is_labelled = (
            record.labels.get(REMEMBERED, {}) == remembered_names(record, self.familiar)
            for record in run.stored.records()
        )
        if run.store is None or all(is_labelled):
            return result
        run.store.records.amend(self._label)
        report = run.stored.report(run.plan.space, records=with_verdicts(run.stored))
        return EvaluationResult.of(report, run.stored.manifest.jobs)

    def _label(self, record: EpisodeRecord) -> None:
        record.labels[REMEMBERED] = remembered_names(record, self.familiar)


class Ladder(ClusterOptions, Study[LadderResult]):
    """Says how much of a policy's score rests on harnesses that it has memorised."""

    kind = "ladder"

    programs: Annotated[list[Path], BeforeValidator(_listed)] = Field(default=[])
    """Folders that `harness-gym blackbox` wrote for this model. Each program becomes a rung."""
    runs: Count | None = None
    """Episodes of each task and harness. Default: 1."""
    judge: Annotated[Policy | None, NO_FLAG] = None
    """A policy that grades each transcript on six kinds of behaviour."""
    notes: Annotated[Sentences, NO_FLAG] = Field(default=[])
    """Sentences to show under the report's title."""
    _seen_space: str = "paper"

    @model_validator(mode="after")
    def _chooses_its_harnesses(self) -> Self:
        for name in _FIXED_BY_THE_LADDER:
            if (self.model_extra or {}).pop(name, None) is not None:
                raise UsageError(
                    f"the ladder chooses its own harnesses, so it takes no {name}; "
                    "set its size with limit and runs"
                )
        return self

    @property
    def env_kwargs(self) -> dict[str, Any]:
        return {**super().env_kwargs, "space": self._seen_space}

    def open_env(self) -> Any:
        return make_chat_env(self.env, super().env_kwargs)

    def episodes_file(self) -> None:
        return None

    def plan(self, env: HarnessEnv) -> Plan:
        self._source, tasks = env.family.source, self.sample(env.task_ids)
        self._seen_space = "agent" if env.varies_in_flight else "paper"
        self._unseen_space = "agent-unseen" if env.varies_in_flight else "unseen"
        self._held_out = harness_set("heldout", self._seen_space)
        self._programs, self._remarks = self._program_rungs()
        first, second = (
            fixed_design(self._held_out, self.seed, base).jobs(tasks, self.runs or 1)
            for base in (True, False)
        )
        self._second_share = len(second) / (len(first) + len(second))
        return Plan(
            first + second,
            smallest_effect=partial(smallest_effect, len(second), len(second), len(tasks)),
            parts={
                self.out / SEEN_HALF / EPISODES: first,
                self.out / UNSEEN_HALF / EPISODES: second,
            },
        )

    def run(self, run: Run) -> LadderResult:
        # An earlier result must not pass for this run's, should this one be cut short.
        (run.folder / "ladder.json").unlink(missing_ok=True)
        spending, smaller = run.spending, {}
        with spending.holding_back(self._second_share):
            seen = self._evaluate(Evaluation, run, SEEN_HALF, space=self._seen_space, base=True)
        if was_capped := spending.is_capped:
            groups = Counter(task for task, _ in _groups(seen))
            smaller = {"runs": max(groups.values()), "limit": len(groups), "judge": None}
        unseen, spending.is_capped = [], False
        has_begun = (self.out / UNSEEN_HALF / EPISODES).exists()
        if has_begun or not spending.stops_before(len(self._held_out)):
            records = StoredRun.at(self.out / SEEN_HALF).records()
            familiar = {name for record in records for name in shown_names(record)}
            own = {"space": self._unseen_space, "base": False, "familiar": familiar, **smaller}
            unseen = self._evaluate(_UnseenEvaluation, run, UNSEEN_HALF, **own)
        spending.is_capped |= was_capped
        # A cap may stop either half a little before the other.
        shared = _groups(seen) & _groups(unseen or seen)
        seen, unseen = ([r for r in rows if (r.task, r.seed) in shared] for rows in (seen, unseen))
        rungs = {
            BASE: [row for row in seen if row.is_reference],
            HELD_OUT: [row for row in seen if not row.is_reference],
            UNSEEN: unseen,
        }
        notes = self.notes + self._remarks
        base = self._held_out[0].space.base.name
        return LadderResult.of(rungs | self._programs, source=self._source, base=base, notes=notes)

    def write(self, run: Run, result: LadderResult) -> None:
        result.write(run.folder)
        result.write_page(run.folder, run.folder)

    def _evaluate(self, kind: type[Evaluation], run: Run, name: str, **own: Any) -> list[Row]:
        options = {option: value for option, value in self if option in Evaluation.model_fields}
        options |= {"out": self.out / name, "harnesses": "heldout", "spending": run.spending}
        kind(**self.env_kwargs | options | own).execute()
        return [row_of(record) for record in StoredRun.at(self.out / name).records()]

    def _program_rungs(self) -> tuple[dict[str, list[Row]], list[str]]:
        """Each program's episodes, and what the reader should know of them."""
        rungs, remarks, model, source = defaultdict(list), [], self.model_name, self._source
        composed = {
            harness.name for space in ("paper", "agent") for harness in harness_set("all", space)
        }
        for folder in dict.fromkeys(self.programs):
            run = StoredRun.at(folder)
            rows = [row for row in map(row_of, run.records()) if row.harness not in composed]
            if not rows:
                raise UsageError(
                    f"{folder} has no episode of a program; see `harness-gym blackbox`"
                )
            if others := {row.source for row in rows} - {"", source}:
                raise UsageError(
                    f"{folder} was played on {min(others)}, and this ladder on {source}"
                )
            if run.manifest.model != model:
                remarks.append(f"The programs in {folder} ran {run.manifest.model}, not {model}.")
            for row in rows:
                rungs[f"the program {row.harness}"].append(row)
        return rungs, remarks


def _groups(rows: Iterable[Row]) -> set[tuple[str, int]]:
    return {(row.task, row.seed) for row in rows}
