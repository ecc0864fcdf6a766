"""`harness-gym mdp`: learn which kind of step a frozen model should take next."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from harness_gym.cli import options
from harness_gym.cli.env_flags import FamilyFlags
from harness_gym.cli.flag_groups import with_flag_groups
from harness_gym.cli.model_flags import ModelFlags
from harness_gym.cli.spending_flags import SpendingFlags

Run = Annotated[Path, typer.Argument(help="The folder that `mdp collect` wrote.")]
Out = Annotated[Path, typer.Option("--out", help="A folder. A collection in it is resumed.")]
OtherOut = Annotated[Path | None, typer.Option("--out", help="A folder. Default: the run's.")]
Rollouts = Annotated[
    int,
    typer.Option(
        "--runs", "--rollouts", min=1, help="Episodes of a task, for a controller and seed."
    ),
]
Epsilon = Annotated[float, typer.Option("--epsilon", help="The chance of a random action.")]
Base = Annotated[
    str | None,
    typer.Option("--base", help="Your own Base script, such as observe,draft,submit."),
]
MaxSteps = Annotated[int | None, typer.Option("--max-steps", min=1, help="Default: 10.")]
CostBudget = Annotated[
    float | None,
    typer.Option("--cost-budget", help="Dollars an episode, at --prices or 1 4. Default: 1."),
]
PartialCredit = Annotated[
    bool, typer.Option("--partial-credit", help="Reward the verifier's partial credit.")
]
Seeds = Annotated[int, typer.Option("--seeds", min=1, help="Controllers for each method.")]
Epochs = Annotated[int, typer.Option("--epochs", min=1, help="Passes over the buffer.")]
Sharpness = Annotated[
    float, typer.Option("--advantage-temperature", help="Lower favours good episodes more.")
]
LearningRate = Annotated[float, typer.Option("--learning-rate", help="Adam's step size.")]
CheckpointEvery = Annotated[
    int | None,
    typer.Option("--checkpoint-every", min=1, help="Epochs between points of a held-out curve."),
]


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Learn which kind of step a frozen model should take next.",
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    group.command("collect")(collect)
    group.command("train")(train)
    group.command("evaluate")(evaluate)
    app.add_typer(group, name="mdp")


@with_flag_groups
def collect(
    env: options.Env,
    model: ModelFlags,
    family: FamilyFlags,
    spending_flags: SpendingFlags,
    out: Out,
    rollouts: Rollouts = 20,
    epsilon: Epsilon = 0.25,
    base: Base = None,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    max_steps: MaxSteps = None,
    cost_budget: CostBudget = None,
    partial_credit: PartialCredit = False,
    concurrency: options.Concurrency = options.DEFAULT_CONCURRENCY,
    ray: options.Ray = None,
    as_json: options.AsJson = False,
) -> None:
    """Play the training tasks under Base, with some random steps."""
    from harness_gym.controllers.mdp import collect_buffer
    from harness_gym.envs.core.transcript import printable

    with spending_flags.metered(as_json) as spending:
        counts = collect_buffer(
            env,
            spending.policy(model, tools=False),
            out=out,
            rollouts=rollouts,
            epsilon=epsilon,
            base=base,
            limit=limit,
            seed=seed,
            concurrency=concurrency,
            ray=ray,
            spending=spending,
            progress=True,
            **family.arguments(
                max_steps=max_steps,
                cost_budget=cost_budget,
                prices=spending_flags.prices,
                partial_credit=partial_credit or None,
            ),
        )
    lines = [f"{_played(counts)} Tasks: {counts['tasks']:,}."]
    if counts["error"]:
        lines.append(f"One reason for no score: {counts['error']}")
    if counts["reward"] is not None:
        lines.append(f"Mean reward: {counts['reward']:.3f}. Next: harness-gym mdp train {out}")
    print(json.dumps(counts, indent=2) if as_json else printable("\n".join(lines)))
    if counts["reward"] is None:
        raise typer.Exit(1)


def train(
    run: Run,
    seeds: Seeds = 3,
    epochs: Epochs = 20,
    advantage_temperature: Sharpness = 0.2,
    learning_rate: LearningRate = 1e-3,
    checkpoint_every: CheckpointEvery = None,
) -> None:
    """Train controllers on the buffer, by advantage weighting and by behaviour cloning."""
    from harness_gym.controllers.mdp.pipeline import NOTHING_TO_LEARN, train_controllers

    controllers = train_controllers(
        run,
        seeds=seeds,
        epochs=epochs,
        temperature=advantage_temperature,
        learning_rate=learning_rate,
        checkpoint_every=checkpoint_every,
        progress=True,
    )
    buffer = next(iter(controllers.values())).training["buffer"]
    print(f"Trained on {buffer['episodes']:,} episodes; {buffer['unscored']:,} unscored left out.")
    if not buffer["rewards_vary"]:
        print(NOTHING_TO_LEARN)
    print(f"Controllers: {run / 'controllers'}\nLearning curves: {run / 'training.html'}")


@with_flag_groups
def evaluate(
    run: Run,
    model: ModelFlags,
    family: FamilyFlags,
    spending_flags: SpendingFlags,
    out: OtherOut = None,
    rollouts: Rollouts = 3,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    concurrency: options.Concurrency = options.DEFAULT_CONCURRENCY,
    ray: options.Ray = None,
    scripted: options.Scripted = False,
    as_json: options.AsJson = False,
) -> None:
    """Compare the controllers with Base and Forced CHECK on held-out tasks."""
    from harness_gym.controllers.mdp import evaluate_controllers
    from harness_gym.envs.core.transcript import printable

    with spending_flags.metered(as_json) as spending:
        summary = evaluate_controllers(
            run,
            spending.policy(model, tools=False),
            out=out,
            rollouts=rollouts,
            limit=limit,
            seed=seed,
            scripted=scripted,
            concurrency=concurrency,
            ray=ray,
            spending=spending,
            progress=True,
            **family.arguments(),
        )
    lines = ["These numbers come from a scripted policy."] * scripted + [_played(summary)]
    lines += [f"One reason for no score: {error}" for error in list(summary["errors"])[:1]]
    for name, each in summary["mdp"]["controllers"].items():
        if each["reward"]:
            maturity = " / ".join(f"{at['estimate']:.2f}" for at in each["maturity"].values())
            lines.append(f"{name:<22} reward {each['reward']['estimate']:.3f}  HMS {maturity}")
    lines += ["", *summary["mdp"]["notes"], "", f"Report: {(out or run) / 'report.html'}"]
    print(json.dumps(summary, indent=2) if as_json else printable("\n".join(lines)))
    if summary["score"] is None:
        raise typer.Exit(1)


def _played(counts: dict[str, Any]) -> str:
    return f"Episodes: {counts['episodes']:,}, of which {counts['unscored']:,} unscored."
