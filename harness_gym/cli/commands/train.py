"""`harness-gym train`: a recipe, on TRL or verl."""

from importlib import import_module
from typing import Annotated

import typer

from harness_gym.cli import options
from harness_gym.cli.users_modules import find_users_module


def register(app: typer.Typer) -> None:
    app.command()(train)


def train(
    recipe: Annotated[str, typer.Argument(help="trl-grpo, verl-grpo, verl-ppo or a YAML file.")],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(help="Changes to it, such as rollouts=4 env.arguments.k=1."),
    ] = None,
    tasks: options.Tasks = None,
    model: Annotated[str | None, typer.Option("--model", help="A model's name or folder.")] = None,
    chat_template: Annotated[
        str | None, typer.Option("--chat-template", help="chatml, or a Jinja file.")
    ] = None,
    call_format: Annotated[
        str | None,
        typer.Option("--call-format", help="A name, or a JSON file. Default: the template's own."),
    ] = None,
    out: Annotated[str | None, typer.Option("--out", help="A folder for checkpoints.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Default: the recipe's.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Default: the recipe's.")] = None,
    show: Annotated[bool, typer.Option("--show", help="Print the recipe, and stop.")] = False,
    check: Annotated[
        bool,
        typer.Option("--check", help="Check the settings, the template and the prompts; stop."),
    ] = False,
) -> None:
    """Train a model with TRL or verl. Run it again to go on from the last checkpoint."""
    from harness_gym.training.plan import TrainingPlan
    from harness_gym.training.recipe import load_recipe
    from harness_gym.training.reporting import NothingToLearn
    from harness_gym.training.resuming import training_run
    from harness_space import UsageError

    chosen = load_recipe(recipe, overrides or ())
    chosen.model, chosen.out = model or chosen.model, out or chosen.out
    chosen.chat_template = chat_template or chosen.chat_template
    chosen.call_format = call_format or chosen.call_format
    chosen.steps, chosen.seed = steps or chosen.steps, chosen.seed if seed is None else seed
    if tasks is not None:
        chosen.env.arguments["tasks"] = tasks
    if show:
        print(chosen.to_yaml(), end="")
        return
    validated_on = chosen.validation.env.id if chosen.validation else ""
    for name in (chosen.env.id, validated_on, chosen.hook.factory if chosen.hook else ""):
        find_users_module(name)
    launch = import_module(f"harness_gym.training.{chosen.trainer}.launch")
    config = launch.configure(chosen)
    plan = TrainingPlan.of(chosen, launch.template_kwargs(config))
    if check:
        with training_run(plan, dry=True):
            size, row = plan.longest_prompt()
        longest = f"The longest first prompt has {size:,} tokens ({row['task']}, {row['harness']})"
        if size > chosen.tokens.prompt:
            raise UsageError(f"{longest}, over tokens.prompt={chosen.tokens.prompt}; raise that")
        print(f"{len(plan.rows):,} groups in {chosen.steps} steps. {longest}.")
        print(*plan.notes_on_template(), sep="\n")
        return
    try:
        with training_run(plan):
            launch.train(plan, config)
    except NothingToLearn as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from None
