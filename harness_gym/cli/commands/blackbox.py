"""`harness-gym blackbox`: an evaluation with real agent programs in charge."""

import json
from typing import Annotated

import typer

from harness_gym.cli import models, options, task_sets
from harness_gym.cli.commands import eval as shared
from harness_gym.cli.flag_groups import with_flag_groups

Agents = Annotated[
    list[str],
    typer.Option(
        "--agent",
        help="mini-swe-agent, opencode, openclaw, claude-code or your adapter's YAML file. "
        "Repeat it to compare several.",
    ),
]
Programs = Annotated[
    list[str] | None,
    typer.Option("--program", help="The executable, once for each --agent. Default: from PATH."),
]
Seconds = Annotated[
    float, typer.Option(help="A program's own time in an episode, apart from waits for the model.")
]
ContextTokens = Annotated[int, typer.Option(min=1, help="The model's window, to tell programs.")]


def register(app: typer.Typer) -> None:
    app.command()(blackbox)


@with_flag_groups
def blackbox(
    agents: Agents,
    model: models.ModelFlags,
    task_judge: task_sets.TaskJudgeFlags,
    out: shared.Out,
    programs: Programs = None,
    tasks: options.Tasks = None,
    runs: shared.Runs = None,
    limit: shared.Limit = None,
    seed: options.Seed = 0,
    max_turns: Annotated[int, typer.Option(min=1, help="The model's turns in an episode.")] = 50,
    seconds: Seconds = 900,
    context_tokens: ContextTokens = 128_000,
    python: options.Python = None,
    concurrency: models.Concurrency = 4,
    scripted: shared.Scripted = False,
    as_json: options.AsJson = False,
) -> None:
    """Evaluate a model inside real agent programs."""
    from harness_gym.blackbox import Agent, Lineup
    from harness_gym.evaluation import evaluate
    from harness_gym.evaluation.terminal import summary_text
    from harness_gym.report.findings import interval, points
    from harness_space import UsageError

    if programs and len(programs) != len(agents):
        raise UsageError("give --program once for each --agent, in the same order, or not at all")
    lineup = Lineup(
        [
            Agent(name, programs[number] if programs else None, context_tokens=context_tokens)
            for number, name in enumerate(agents)
        ],
        max_turns=max_turns,
        seconds=seconds,
    )
    policy = model.policy()
    judge = task_judge.env_arguments(model)
    summary = evaluate(
        options.DEFAULT_ENV,
        policy,
        out=out,
        play=lineup.play,
        outside=lineup.names,
        runs=runs,
        limit=limit,
        seed=seed,
        scripted=scripted,
        concurrency=concurrency,
        progress=True,
        tasks=tasks,
        python=python,
        **lineup.env_kwargs,
        **judge,
    )
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        for name, own in summary["harnesses"].items():
            bounds = {"low": own["score_low"], "high": own["score_high"]}
            score = "no score" if own["score"] is None else points(own["score"]) + interval(bounds)
            print(f"{name}: {score}; {own['unscored']} of {own['episodes']} episodes unscored")
        print(summary_text(summary, out))
    if summary["score"] is None:
        raise typer.Exit(1)
