"""`harness-gym rollout`: play many episodes with a model, and record each."""

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness_gym.cli import models, options
from harness_gym.cli.envs import EnvFlags, make_chat_env
from harness_gym.cli.flag_groups import with_flag_groups
from harness_gym.cli.spending_flags import SpendingFlags

if TYPE_CHECKING:
    from harness_gym.envs import HarnessEnv
    from harness_gym.rollouts import Job


def register(app: typer.Typer) -> None:
    app.command()(rollout)


@with_flag_groups
def rollout(
    model: models.ModelFlags,
    env_flags: EnvFlags,
    spending_flags: SpendingFlags,
    out: Annotated[Path, typer.Option(help="A .jsonl file of records. A rerun resumes from it.")],
    env: options.Env = options.DEFAULT_ENV,
    harnesses: Annotated[
        str | None, typer.Option(help="Play every task under all of these, not under its own K.")
    ] = None,
    schedule: Annotated[Path | None, typer.Option(help="Play this schedule's rows.")] = None,
    runs: Annotated[int, typer.Option(min=1, help="Episodes for each pair, or each row.")] = 1,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first tasks or rows.")] = None,
    seed: options.Seed = 0,
    concurrency: models.Concurrency = models.DEFAULT_CONCURRENCY,
    processes: models.Processes = None,
    ray: models.Ray = None,
    as_json: options.AsJson = False,
) -> None:
    """Play many episodes with a model, and write one record for each."""
    from harness_gym.rollouts import CollectionError, collect, run_episode
    from harness_gym.rollouts.giving_up import GiveUpRule, failure_in_words
    from harness_gym.rollouts.mishaps import mishaps_in_words
    from harness_gym.rollouts.progress import Counts
    from harness_gym.rollouts.spending import Plan
    from harness_gym.rollouts.worker import WorkerSetup
    from harness_space import UsageError

    if schedule and harnesses:
        raise UsageError("a schedule names its own harnesses; leave --harnesses out")
    arguments = env_flags.arguments(harnesses=harnesses, k="all" if harnesses else None)
    with closing(make_chat_env(env, **arguments)) as made:
        jobs = (
            _scheduled(made, schedule, runs, limit)
            if schedule
            else _paired(made, runs, limit, seed)
        )
    with spending_flags.metered(as_json) as spending:
        policy = spending.policy(model)
        setup = WorkerSetup(env, arguments, policy, run_episode)
        spending.expect(Plan(setup, jobs, out.expanduser()))
        records = collect(
            env,
            policy,
            jobs,
            env_kwargs=arguments,
            out=out.expanduser(),
            concurrency=concurrency,
            progress=True,
            ray=ray,
            give_up_after=GiveUpRule.usual(concurrency, {job.task for job in jobs}),
            processes=processes,
            spending=spending,
        )
        counts, last_error = Counts(), ""
        with closing(records):
            for record in records:
                counts.add(record)
                last_error = failure_in_words(record) or last_error
    endings = dict(counts.end_reasons.most_common())
    if as_json:
        summary = {"episodes": counts.episodes, "unscored": counts.unscored, "score": counts.score}
        print(json.dumps({**summary, "end_reasons": endings, "mishaps": counts.mishaps}))
    else:
        print(f"{counts.episodes} episodes in {out}: {counts}, {spending.tokens:,} tokens")
        print(f"Endings: {', '.join(f'{reason} {count}' for reason, count in endings.items())}")
        if mishaps := mishaps_in_words(counts.mishaps):
            print(mishaps)
    if counts.unscored:
        raise CollectionError(
            f"{counts.unscored} episodes are unscored; run again to retry them. "
            f"The last one said: {last_error}"
        )


def _paired(env: "HarnessEnv", runs: int, limit: int | None, seed: int) -> list["Job"]:
    """A task has one seed in a run, so that its harnesses meet the same world."""
    from harness_gym.rollouts import Job
    from harness_space.hashing import stable_hash

    return [
        Job(task, harness.name, stable_hash("rollout", seed, run, task) % 2**31, {"run": run})
        for run in range(runs)
        for task in env.task_ids[:limit]
        for harness in env.assigner(task)
    ]


def _scheduled(env: "HarnessEnv", path: Path, runs: int, limit: int | None) -> list["Job"]:
    from harness_gym.rollouts import Job
    from harness_gym.schedule import read_schedule

    rows = read_schedule(path)[:limit]
    for row in rows:
        env.check_row(row)
    return [
        Job(row["task"], row["harness"], row["seed"], {"step": row["step"], "run": run})
        for row in rows
        for run in range(runs)
    ]
