"""`harness-gym eval`: which part of a harness does this model lean on?"""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from harness_gym.cli import models, options
from harness_gym.cli.commands.report import show_summary
from harness_gym.cli.envs import EnvFlags
from harness_gym.cli.flag_groups import with_flag_groups
from harness_gym.cli.gate_flags import GateFlags
from harness_gym.cli.judge_flags import JudgeFlags, TaskJudgeFlags
from harness_gym.cli.spending_flags import SpendingFlags

Harnesses = Annotated[
    str | None,
    typer.Option(
        "--harnesses",
        help="A set such as heldout, or names joined by commas. "
        "Default: the array, shifted for each task.",
    ),
]
Budget = Annotated[
    int | None, typer.Option("--budget", min=1, help="Episodes in all, in place of --runs.")
]
Base = Annotated[
    bool | None,
    typer.Option(
        "--base/--no-base",
        help="Also play the base harness, for the gap. Default: yes, unless you list harnesses.",
    ),
]
LiveHosts = Annotated[
    str | None,
    typer.Option("--live-hosts", help="Hosts that the policy may fetch from, joined by commas."),
]
SearchUrl = Annotated[
    str | None, typer.Option("--search-url", help="A live search's address, holding {query}.")
]
Ladder = Annotated[
    bool,
    typer.Option(
        "--ladder",
        help="Play the base harness, the held-out set and unseen draws, and say what is memorised.",
    ),
]
Programs = Annotated[
    list[Path] | None,
    typer.Option(
        "--programs", help="With --ladder: a folder that `blackbox` wrote for this model."
    ),
]


def register(app: typer.Typer) -> None:
    app.command("eval")(run_evaluation)


@with_flag_groups
def run_evaluation(
    model: models.ModelFlags,
    env_flags: EnvFlags,
    judge: JudgeFlags,
    task_judge: TaskJudgeFlags,
    spending_flags: SpendingFlags,
    gate: GateFlags,
    out: options.RunFolder,
    env: options.Env = options.DEFAULT_ENV,
    harnesses: Harnesses = None,
    runs: options.Runs = None,
    budget: Budget = None,
    limit: options.Limit = None,
    base: Base = None,
    ladder: Ladder = False,
    programs: Programs = None,
    seed: options.Seed = 0,
    concurrency: models.Concurrency = models.DEFAULT_CONCURRENCY,
    processes: models.Processes = None,
    ray: models.Ray = None,
    live_hosts: LiveHosts = None,
    search_url: SearchUrl = None,
    scripted: options.Scripted = False,
    as_json: options.AsJson = False,
) -> None:
    """Find which part of a harness a model leans on."""
    from harness_gym.evaluation import evaluate, evaluate_ladder
    from harness_gym.evaluation.gate import Figures
    from harness_gym.evaluation.ladder import ladder_text
    from harness_space import UsageError

    if programs and not ladder:
        raise UsageError("--programs goes with --ladder")
    run = partial(evaluate_ladder, programs=programs or ()) if ladder else partial(evaluate)

    with spending_flags.metered(as_json) as spending:
        policy = spending.policy(model)
        arguments = env_flags.arguments(
            live_hosts=live_hosts,
            search_url=search_url,
            task_judge=spending.second_model(task_judge, model),
        )
        result = run(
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
            judge=spending.second_model(judge, model),
            concurrency=concurrency,
            ray=ray,
            processes=processes,
            progress=True,
            spending=spending,
            **arguments,
        )
    if ladder:
        print(json.dumps(result, indent=2) if as_json else ladder_text(result, out))
    else:
        show_summary(result, out, as_json)
    gate.enforce(Figures.of_ladder(result) if ladder else Figures.of_evaluation(result))
    # A cap may leave no room for the ladder's second half, and that is no failure.
    if result["memorised" if ladder else "score"] is None and not (ladder and spending.is_capped):
        raise typer.Exit(1)
