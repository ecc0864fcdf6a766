"""`harness-gym levers`: compile, collect, train, evaluate and replay controllers of the levers."""

import json
from pathlib import Path
from typing import Annotated

import typer

from harness_gym.cli import options
from harness_gym.cli.commands import tune
from harness_gym.cli.controller_flags import (
    LEVERS_ENV,
    TuningFlags,
    Weights,
    check_fit,
    read_weights,
)
from harness_gym.cli.env_flags import FamilyFlags
from harness_gym.cli.flag_groups import with_flag_groups
from harness_gym.cli.model_flags import ModelFlags
from harness_gym.cli.spending_flags import SpendingFlags

Controller = Annotated[Path, typer.Argument(help="A controller's file, or a run's folder.")]
Log = Annotated[Path, typer.Argument(help="A trajectory log, or a run's folder.")]


def register(app: typer.Typer) -> None:
    levers = typer.Typer(
        help="Learn six levers of a frozen model's harness.",
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    levers.command("compile")(compile_baseline)
    levers.command("collect")(collect_log)
    levers.command("train")(tune.run_tuning)
    levers.command("eval")(evaluate_controller)
    levers.command("replay")(replay_log)
    app.add_typer(levers, name="levers")


@with_flag_groups
def compile_baseline(
    model: ModelFlags,
    family: FamilyFlags,
    spending_flags: SpendingFlags,
    out: Annotated[Path, typer.Option("--out", help="The controller's file.")],
    demonstrations: Annotated[int, typer.Option(min=1, help="How many to keep.")] = 4,
    limit: Annotated[int, typer.Option(min=1, help="The most tasks to try.")] = 32,
    env: options.Env = LEVERS_ENV,
    seed: options.Seed = 0,
) -> None:
    """Compile the static baseline with DSPy's BootstrapFewShot."""
    import gymnasium as gym

    from harness_gym.controllers.levers import compile_static
    from harness_space import UsageError

    if out.is_dir():
        raise UsageError(f"{out} is a folder; name a file, such as {out / 'static.json'}")
    with spending_flags.metered() as spending, gym.make(env, **family.arguments()) as made:
        baseline, records = compile_static(
            made,
            spending.policy(model),
            demonstrations=demonstrations,
            limit=limit,
            seed=seed,
            progress=True,
            spending=spending,
        )
    baseline.save(out)
    tokens = sum(record.terms.get("tokens", 0) for record in records)
    print(
        f"Kept {len(baseline.demonstrations)} of {demonstrations} demonstrations in {out}. "
        f"Compiling took {len(records)} episodes and {tokens:,.0f} tokens."
    )


@with_flag_groups
def collect_log(
    model: ModelFlags,
    run: TuningFlags,
    family: FamilyFlags,
    spending_flags: SpendingFlags,
    episodes: Annotated[int, typer.Option(min=1, help="How many to play.")] = 300,
    weights: Weights = None,
) -> None:
    """Log episodes under random levers, on which any controller can be replayed."""
    from harness_gym.controllers import tuning

    env_kwargs = check_fit(run.env, family.arguments(weights=read_weights(weights)))
    with spending_flags.metered(run.as_json) as spending:
        result = tuning.tune(
            run.env,
            spending.policy(model),
            budget=episodes,
            confirm_pairs=0,
            optimiser="random",
            spending=spending,
            **run.arguments(model),
            **env_kwargs,
        )
    tune.show(result, run)


@with_flag_groups
def evaluate_controller(
    controller: Controller,
    model: ModelFlags,
    run: TuningFlags,
    family: FamilyFlags,
    spending_flags: SpendingFlags,
    runs: Annotated[int, typer.Option(min=1, help="Pairs on each held-out task.")] = 1,
) -> None:
    """Compare a controller with its starting point on held-out tasks."""
    from harness_gym.controllers import load_controller, tuning

    loaded, env_kwargs = load_controller(controller, "levers"), family.arguments()
    with spending_flags.metered(run.as_json) as spending:
        result = tuning.confirm(
            run.env,
            spending.policy(model),
            loaded,
            runs=runs,
            spending=spending,
            **run.arguments(model),
            **env_kwargs,
        )
    tune.show(result, run)


def replay_log(
    log: Log,
    controller: Annotated[Path | None, typer.Option(help="Score this one on the log.")] = None,
    recent: Annotated[
        int | None, typer.Option(min=2, help="Episodes that may have drifted. Default: a quarter.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Look for drift in a log, or score a controller on it. No model is called."""
    from dataclasses import asdict

    from harness_gym.controllers import load_controller
    from harness_gym.controllers.levers import detect_drift, read_log, score_on_log

    rows = read_log(log)
    if controller is not None:
        score = score_on_log(load_controller(controller, "levers"), rows)
        data = asdict(score)
        lines = [
            f"Modelled reward, from {score.episodes} episodes: {score.modelled}",
            f"Weighted reward, from {score.matched} that match: {score.weighted or 'too few'}",
        ]
    else:
        drift = detect_drift(rows, recent)
        data = asdict(drift)
        lines = [f"{name:<20}{change}" for name, change in drift.changes.items()]
        lines.append(
            f"Drift in: {', '.join(drift.drifted)}" if drift.drifted else "No drift found."
        )
    print(json.dumps(data, indent=2) if as_json else "\n".join(lines))
