"""`harness-gym mdp`: learn which kind of step a frozen model should take next."""

from pathlib import Path
from typing import Annotated, Any

import typer

from harness_gym.cli.env_flags import FamilyFlags
from harness_gym.cli.flag_groups import with_flag_groups
from harness_gym.cli.run_flags import RunFlags
from harness_gym.controllers.mdp.pipeline import Collection, ControllerEvaluation, Training

command = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

Folder = Annotated[Path, typer.Argument(help="The folder that `mdp collect` wrote.")]


@command.command()
@with_flag_groups
def collect(
    options: Annotated[dict[str, Any], Collection],
    flags: RunFlags,
    family: FamilyFlags,
    max_steps: Annotated[int | None, typer.Option(min=1, help="Default: 10.")] = None,
    cost_budget: Annotated[
        float | None, typer.Option(help="Dollars an episode, at --prices or 1 4. Default: 1.")
    ] = None,
    partial_credit: Annotated[
        bool, typer.Option("--partial-credit", help="Reward the verifier's partial credit.")
    ] = False,
) -> None:
    """Play the training tasks under Base, with some random steps."""
    arguments = family.arguments(
        max_steps=max_steps,
        cost_budget=cost_budget,
        prices=flags.cost.prices,
        partial_credit=partial_credit or None,
    )
    policy = flags.policy(tools=False)
    flags.show(flags.execute(Collection, arguments, policy=policy, **options), None)


@command.command()
@with_flag_groups
def train(run: Folder, options: Annotated[dict[str, Any], Training]) -> None:
    """Train controllers on the buffer, by advantage weighting and by behaviour cloning."""
    print(Training(**options, progress=True).execute(run).text())
    print(f"\nControllers: {run / 'controllers'}\nLearning curves: {run / 'training.html'}")


@command.command()
@with_flag_groups
def evaluate(
    run: Folder,
    options: Annotated[dict[str, Any], ControllerEvaluation],
    flags: RunFlags,
    family: FamilyFlags,
    out: Annotated[Path | None, typer.Option(help="A folder. Default: the run's.")] = None,
) -> None:
    """Compare the controllers with Base and Forced CHECK on held-out tasks."""
    options |= {"folder": run, "out": out or run, "policy": flags.policy(tools=False)}
    flags.show(flags.execute(ControllerEvaluation, family.arguments(), **options), out or run)
