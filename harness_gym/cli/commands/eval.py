"""`harness-gym eval`: which part of a harness does this model lean on?"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from harness_gym.cli import models, options, recorded, task_sets
from harness_gym.cli.commands import report
from harness_gym.cli.flag_groups import with_flag_groups

Harnesses = Annotated[
    str | None,
    typer.Option(
        "--harnesses",
        help="A set such as heldout, or names joined by commas. "
        "Default: the array, shifted for each task.",
    ),
]
Runs = Annotated[
    int | None, typer.Option("--runs", min=1, help="Episodes of each task and harness. Default: 1.")
]
Budget = Annotated[
    int | None, typer.Option("--budget", min=1, help="Episodes in all, in place of --runs.")
]
Limit = Annotated[int | None, typer.Option("--limit", min=1, help="Sample this many tasks.")]
Base = Annotated[
    bool | None,
    typer.Option(
        "--base/--no-base",
        help="Also play the base harness, for the gap. Default: yes, unless you list harnesses.",
    ),
]
Out = Annotated[Path, typer.Option("--out", help="A folder. An evaluation in it is resumed.")]
Scripted = Annotated[bool, typer.Option("--scripted", help="Label the model as a script.")]


def register(app: typer.Typer) -> None:
    app.command("eval")(run_evaluation)


@with_flag_groups
def run_evaluation(
    model: models.ModelFlags,
    task_judge: task_sets.TaskJudgeFlags,
    out: Out,
    env: options.Env = options.DEFAULT_ENV,
    tasks: options.Tasks = None,
    harnesses: Harnesses = None,
    runs: Runs = None,
    budget: Budget = None,
    limit: Limit = None,
    base: Base = None,
    seed: options.Seed = 0,
    max_turns: recorded.MaxTurns = None,
    space: options.Space = "paper",
    sandbox: options.Sandbox = "auto",
    python: options.Python = None,
    env_args: recorded.EnvArgs = None,
    concurrency: models.Concurrency = models.DEFAULT_CONCURRENCY,
    ray: models.Ray = None,
    judge_model: report.JudgeModel = None,
    judge_base_url: report.JudgeBaseUrl = None,
    judge_api_key_env: report.JudgeApiKeyEnv = None,
    live_hosts: task_sets.LiveHosts = None,
    search_url: task_sets.SearchUrl = None,
    scripted: Scripted = False,
    as_json: options.AsJson = False,
) -> None:
    """Find which part of a harness a model leans on."""
    from harness_gym.evaluation import evaluate
    from harness_gym.evaluation.terminal import summary_text

    policy = model.policy()
    if judge_model:
        judge_base_url, judge_api_key_env = model.second_server(judge_base_url, judge_api_key_env)
    judge = report.build_judge(judge_model, judge_base_url, judge_api_key_env)
    given: dict[str, Any] = {"tasks": tasks, "max_turns": max_turns, "python": python}
    given |= {"sandbox": sandbox, "live_hosts": live_hosts, "search_url": search_url}
    given |= task_judge.env_arguments(model)
    # Defaults stay out of the records, so that Python can resume what this command began.
    given["space"] = None if space == "paper" else space
    summary = evaluate(
        env,
        policy,
        out=out,
        harnesses=harnesses,
        runs=runs,
        budget=budget,
        limit=limit,
        base=base,
        seed=seed,
        scripted=scripted,
        judge=judge,
        concurrency=concurrency,
        ray=ray,
        progress=True,
        **recorded.env_arguments(env_args, **given),
    )
    print(json.dumps(summary, indent=2) if as_json else summary_text(summary, out))
    if summary["score"] is None:
        raise typer.Exit(1)
