"""`harness-gym eval`: which part of a harness does this model lean on?"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from harness_gym.cli import models, options, task_sets
from harness_gym.cli.commands import report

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
MaxTurns = Annotated[int | None, typer.Option("--max-turns", min=1, help="Default: the env's.")]
Out = Annotated[Path, typer.Option("--out", help="A folder. An evaluation in it is resumed.")]
Scripted = Annotated[bool, typer.Option("--scripted", help="Label the model as a script.")]


def register(app: typer.Typer) -> None:
    app.command("eval")(run_evaluation)


def run_evaluation(
    model: models.Model,
    out: Out,
    env: options.Env = options.DEFAULT_ENV,
    tasks: options.Tasks = None,
    base_url: models.BaseUrl = None,
    harnesses: Harnesses = None,
    runs: Runs = None,
    budget: Budget = None,
    limit: Limit = None,
    base: Base = None,
    seed: options.Seed = 0,
    max_turns: MaxTurns = None,
    space: options.Space = "paper",
    sandbox: options.Sandbox = "auto",
    python: options.Python = None,
    api_key_env: models.ApiKeyEnv = None,
    local: models.Local = False,
    chat_template: models.ChatTemplate = None,
    temperature: models.Temperature = None,
    top_p: models.TopP = None,
    max_tokens: models.MaxTokens = None,
    extra_body: models.ExtraBody = None,
    timeout: models.Timeout = models.DEFAULT_TIMEOUT,
    retries: models.Retries = models.DEFAULT_RETRIES,
    concurrency: models.Concurrency = models.DEFAULT_CONCURRENCY,
    ray: models.Ray = None,
    judge_model: report.JudgeModel = None,
    judge_base_url: report.JudgeBaseUrl = None,
    judge_api_key_env: report.JudgeApiKeyEnv = None,
    task_judge_model: task_sets.TaskJudgeModel = None,
    task_judge_base_url: task_sets.TaskJudgeBaseUrl = None,
    task_judge_api_key_env: task_sets.TaskJudgeApiKeyEnv = None,
    live_hosts: task_sets.LiveHosts = None,
    search_url: task_sets.SearchUrl = None,
    scripted: Scripted = False,
    as_json: options.AsJson = False,
) -> None:
    """Find which part of a harness a model leans on."""
    from harness_gym.evaluation import evaluate
    from harness_gym.evaluation.terminal import summary_text

    policy = models.build_policy(
        model,
        base_url,
        api_key_env=api_key_env,
        local=local,
        chat_template=chat_template,
        temperature=temperature,
        top_p=top_p,
        max_tokens=max_tokens,
        extra_body=extra_body,
        timeout=timeout,
        retries=retries,
    )
    if judge_model and not judge_base_url:
        judge_base_url, judge_api_key_env = base_url, judge_api_key_env or api_key_env
    judge = report.build_judge(judge_model, judge_base_url, judge_api_key_env)
    given: dict[str, Any] = {"tasks": tasks, "max_turns": max_turns, "python": python}
    given |= {"live_hosts": live_hosts, "search_url": search_url}
    given |= task_sets.task_judge_kwargs(
        task_judge_model,
        task_judge_base_url,
        task_judge_api_key_env,
        policy_base_url=base_url,
        policy_api_key_env=api_key_env,
    )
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
        sandbox=sandbox,
        **{name: value for name, value in given.items() if value is not None},
    )
    print(json.dumps(summary, indent=2) if as_json else summary_text(summary, out))
    if summary["score"] is None:
        raise typer.Exit(1)
