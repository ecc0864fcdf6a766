"""`harness-gym rollout`: play many episodes with a model, and record each."""

from pathlib import Path
from typing import Annotated, Any

from harness_gym.cli.env_flags import EnvFlags
from harness_gym.cli.run_flags import RunFlags
from harness_gym.envs import HarnessEnv
from harness_gym.report import Finding, Result, Section
from harness_gym.rollouts import CollectionError, Job
from harness_gym.rollouts.diagnostics import mishaps_in_words
from harness_gym.rollouts.failure_limit import failure_in_words
from harness_gym.rollouts.progress import Counts
from harness_gym.runs import NO_FLAG, ClusterOptions, Count, Flag, Plan, Run, Study
from harness_gym.schedule import read_schedule
from harness_space import UsageError
from harness_space.hashing import stable_hash


class RolloutResult(Result):
    episodes: int
    unscored: int
    score: float | None
    end_reasons: dict[str, int]
    mishaps: dict[str, int]
    error: str
    _overview: str = ""

    def to_dict(self) -> dict[str, Any]:
        """It is never stored, so it has no format."""
        return self.model_dump(exclude={"error", *Result.model_fields} - {"left_out"}) | (
            {"mixed": self.mixed} if self.mixed else {}
        )

    def sections(self) -> list[Section]:
        endings = ", ".join(f"{reason} {count}" for reason, count in self.end_reasons.items())
        lines = [f"Endings: {endings}", mishaps_in_words(self.mishaps)]
        return [Section("", self._overview, [Finding("", line) for line in lines])]


class Rollouts(ClusterOptions, Study[RolloutResult]):
    out: Path
    """A .jsonl file of records. A rerun resumes from it."""
    under: Annotated[str | None, Flag("--harnesses")] = None
    """Play every task under all of these, not under its own K."""
    schedule: Path | None = None
    """Play this schedule's rows."""
    runs: Count = 1
    """Episodes for each pair, or each row."""
    limit: Count | None = None
    """Only the first tasks or rows."""
    scripted: Annotated[bool, NO_FLAG] = False

    @property
    def env_kwargs(self) -> dict[str, Any]:
        every = {"harnesses": self.under, "k": "all"} if self.under else {}
        return every | super().env_kwargs

    def episodes_file(self) -> Path:
        return self.out

    def plan(self, env: HarnessEnv) -> Plan:
        if self.schedule and self.under:
            raise UsageError("a schedule names its own harnesses; leave --harnesses out")
        return Plan(self._scheduled(env, self.schedule) if self.schedule else self._paired(env))

    def run(self, run: Run) -> RolloutResult:
        counts, last_error = Counts(), ""
        for record in run.play(run.plan.jobs):
            counts.add(record)
            last_error = failure_in_words(record) or last_error
        result = RolloutResult(
            episodes=counts.episodes,
            unscored=counts.unscored,
            score=counts.score,
            end_reasons=dict(counts.end_reasons.most_common()),
            mishaps=counts.mishaps,
            error=last_error,
        )
        tokens = f"{run.spending.tokens:,} tokens"
        result._overview = f"{counts.episodes} episodes in {self.out}: {counts}, {tokens}"
        return result

    def _paired(self, env: HarnessEnv) -> list[Job]:
        """A task has one seed in a run, so that its harnesses meet the same world."""
        return [
            Job(task, each.name, stable_hash("rollout", self.seed, run, task) % 2**31, {"run": run})
            for run in range(self.runs)
            for task in env.task_ids[: self.limit]
            for each in env.assigner(task)
        ]

    def _scheduled(self, env: HarnessEnv, path: Path) -> list[Job]:
        rows = read_schedule(path)[: self.limit]
        for row in rows:
            env.check_row(row)
        return [
            Job(row["task"], row["harness"], row["seed"], {"step": row["step"], "run": run})
            for row in rows
            for run in range(self.runs)
        ]


def command(
    options: Annotated[dict[str, Any], Rollouts], flags: RunFlags, env_flags: EnvFlags
) -> None:
    result = flags.execute(Rollouts, env_flags.arguments(), **options)
    flags.show(result, None)
    if result.unscored:
        raise CollectionError(
            f"{result.unscored} episodes are unscored; run again to retry them. "
            f"The last one said: {result.error}"
        )
