"""`harness-gym tune`: the best configuration that a budget of episodes can find."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness_gym.cli.controller_flags import TuningFlags, Weights, check_fit, read_weights
from harness_gym.cli.env_flags import EnvFlags
from harness_gym.cli.flag_groups import with_flag_groups
from harness_gym.cli.model_flags import ModelFlags
from harness_gym.cli.spending_flags import SpendingFlags

if TYPE_CHECKING:
    from harness_gym.controllers.tuning import Tuning

Budget = Annotated[int, typer.Option("--budget", min=1, help="The most episodes in all.")]
ConfirmPairs = Annotated[
    int | None,
    typer.Option("--confirm-pairs", min=0, help="Held-out pairs. Default: a sixth of the budget."),
]
Optimiser = Annotated[
    str, typer.Option("--optimiser", help="effects (ours), random, bandit, reinforce or static.")
]
Start = Annotated[
    str | None, typer.Option("--start", help="The one to beat. Default: the static or base one.")
]
Warm = Annotated[bool, typer.Option("--warm", help="Begin by favouring the start.")]
Baseline = Annotated[
    Path | None, typer.Option("--baseline", help="Start warm from what `levers compile` wrote.")
]
MaxViolations = Annotated[
    int | None, typer.Option("--max-violations", min=1, help="Stop once so many break a rule.")
]


def register(app: typer.Typer) -> None:
    app.command("tune")(run_tuning)


@with_flag_groups
def run_tuning(
    model: ModelFlags,
    run: TuningFlags,
    env_flags: EnvFlags,
    spending_flags: SpendingFlags,
    budget: Budget = 120,
    confirm_pairs: ConfirmPairs = None,
    optimiser: Optimiser = "effects",
    start: Start = None,
    warm: Warm = False,
    baseline: Baseline = None,
    max_violations: MaxViolations = None,
    weights: Weights = None,
) -> None:
    """Find the best levers or harness for a frozen model, and confirm it on held-out tasks."""
    from harness_gym.controllers import load_controller
    from harness_gym.controllers.tuning import tune

    compiled = None if baseline is None else load_controller(baseline, "levers")
    env_kwargs = check_fit(run.env, env_flags.arguments(weights=read_weights(weights)))
    with spending_flags.metered(run.as_json) as spending:
        tuning = tune(
            run.env,
            spending.policy(model),
            budget=budget,
            confirm_pairs=confirm_pairs,
            optimiser=optimiser,
            start=start,
            warm=warm,
            baseline=compiled,
            max_violations=max_violations,
            spending=spending,
            **run.arguments(model),
            **env_kwargs,
        )
    show(tuning, run)


def show(tuning: "Tuning", run: TuningFlags) -> None:
    if run.as_json:
        print(json.dumps(tuning.to_dict(), indent=2))
    else:
        from harness_gym.controllers.levers.configuration import VALUES

        print(tuning.verdict)
        if "HarnessLevers-" in run.env:
            print(f"Levers are named {'/'.join(VALUES)}.")
        if tuning.start_reward is not None:
            print(f"Held-out reward of the start: {tuning.start_reward}")
        report = run.out / "report.html"
        print(f"{tuning.episodes} episodes, {tuning.unscored} unscored. See {report}")
    if tuning.unscored == tuning.episodes:
        raise typer.Exit(1)
