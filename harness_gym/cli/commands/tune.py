"""`harness-gym tune`: the best configuration that a budget of episodes can find."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness_gym.cli import models, options, recorded
from harness_gym.cli.commands.eval import Scripted
from harness_gym.cli.flag_groups import with_flag_groups

if TYPE_CHECKING:
    from harness_gym.controllers.tuning import Tuning

DEFAULT_ENV = "HarnessLevers-CRM-v0"
DEFAULT_CONCURRENCY = 4

Out = Annotated[Path, typer.Option("--out", help="A folder. A run in it is resumed.")]
Budget = Annotated[int, typer.Option("--budget", min=1, help="Episodes in all.")]
ConfirmPairs = Annotated[
    int | None,
    typer.Option("--confirm-pairs", min=0, help="Held-out pairs. Default: a third of the budget."),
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
Weights = Annotated[
    str | None, typer.Option("--weights", help='The reward\'s weights, as {"tokens": 0.1}.')
]
Space = Annotated[str | None, typer.Option("--space", help="For a chat env: a name or YAML file.")]


def register(app: typer.Typer) -> None:
    app.command("tune")(run_tuning)


@with_flag_groups
def run_tuning(
    model: models.ModelFlags,
    out: Out,
    env: options.Env = DEFAULT_ENV,
    tasks: options.Tasks = None,
    budget: Budget = 120,
    confirm_pairs: ConfirmPairs = None,
    optimiser: Optimiser = "effects",
    start: Start = None,
    warm: Warm = False,
    baseline: Baseline = None,
    max_violations: MaxViolations = None,
    weights: Weights = None,
    space: Space = None,
    seed: options.Seed = 0,
    sandbox: options.Sandbox = "auto",
    python: options.Python = None,
    max_turns: recorded.MaxTurns = None,
    env_args: recorded.EnvArgs = None,
    concurrency: models.Concurrency = DEFAULT_CONCURRENCY,
    scripted: Scripted = False,
    as_json: options.AsJson = False,
) -> None:
    """Find the best levers or harness for a frozen model, and confirm it on held-out tasks."""
    from harness_gym.controllers import load_controller
    from harness_gym.controllers.tuning import tune

    compiled = None if baseline is None else load_controller(baseline, "levers")
    env_kwargs = env_arguments(
        env, weights, tasks=tasks, space=space, sandbox=sandbox, python=python
    )
    env_kwargs |= recorded.env_arguments(env_args, max_turns=max_turns)
    tuning = tune(
        env,
        model.policy(),
        out=out,
        budget=budget,
        confirm_pairs=confirm_pairs,
        optimiser=optimiser,
        start=start,
        warm=warm,
        baseline=compiled,
        max_violations=max_violations,
        seed=seed,
        concurrency=1 if model.local else concurrency,
        scripted=scripted,
        progress=True,
        **env_kwargs,
    )
    show(tuning, out, as_json)


def env_arguments(env: str, weights: str | None, **flags: Any) -> dict[str, Any]:
    from harness_space import UsageError

    given = recorded.env_arguments(None, weights=weights, **flags)
    misplaced = "space" if "HarnessLevers-" in env else "weights"
    if misplaced in given:
        raise UsageError(f"--{misplaced} does not go with {env}")
    if weights is not None:
        given["weights"] = models.json_object("--weights", weights)
    return given


def show(tuning: "Tuning", out: Path, as_json: bool) -> None:
    if as_json:
        print(json.dumps(tuning.to_dict(), indent=2))
    else:
        print(tuning.verdict)
        if tuning.start_reward is not None:
            print(f"Held-out reward of the start: {tuning.start_reward}")
        print(f"{tuning.episodes} episodes, {tuning.unscored} unscored. See {out / 'report.html'}")
    if tuning.unscored == tuning.episodes:
        raise typer.Exit(1)
