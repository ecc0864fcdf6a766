"""`harness-gym train`: a recipe, on TRL or verl."""

import os
from typing import Annotated

import typer

from harness_gym.cli import options
from harness_gym.cli.env_flags import find_users_module
from harness_gym.training.episode_log import NothingToLearn
from harness_gym.training.launcher import is_launched, processes_for, take_gpus, train_apart
from harness_gym.training.recipe import load_recipe
from harness_gym.training.train import adapter_of, check_recipe, train_here
from harness_space import UsageError


def command(
    recipe: Annotated[
        str, typer.Argument(help="sft-cpu, trl-grpo-lora, verl-ppo and the like, or a file.")
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(help="Changes to it, such as rollouts=4 env.arguments.k=1."),
    ] = None,
    tasks: options.Tasks = None,
    only: options.Only = None,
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
    processes: Annotated[
        int | None,
        typer.Option("--processes", min=1, help="For TRL. Default: one for each GPU it is for."),
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="Print the recipe, and stop.")] = False,
    check: Annotated[
        bool,
        typer.Option("--check", help="Check the settings, prompts and memory, and stop."),
    ] = False,
    keep_scores: Annotated[
        bool, typer.Option("--keep-scores", help="Go on although your code or tasks were edited.")
    ] = False,
) -> None:
    """Train a model with TRL or verl. Run it again to go on from the last checkpoint."""
    named = {"model": model, "chat_template": chat_template, "call_format": call_format, "out": out}
    chosen = load_recipe(recipe, overrides or (), **{k: v for k, v in named.items() if v})
    chosen.steps, chosen.seed = steps or chosen.steps, chosen.seed if seed is None else seed
    given = {"tasks": tasks, "only": only}
    chosen.env.arguments |= {name: value for name, value in given.items() if value is not None}
    if show:
        print(chosen.to_yaml(), end="")
        return
    for name in chosen.imported_names:
        find_users_module(name)
    count_in_words = f"Episodes to play: up to {chosen.most_episodes:,}."
    if check:
        print(count_in_words, *check_recipe(chosen, keep_scores), sep="\n")
        return
    if processes and processes > 1 and (chosen.trainer == "verl" or is_launched()):
        raise UsageError("--processes is for TRL's recipes, where no launcher has started them")
    if (count := processes or processes_for(chosen)) > 1:
        adapter_of(chosen)
        raise typer.Exit(1 if train_apart(chosen, count, keep_scores) else 0)
    if chosen.trainer != "verl" and not is_launched():
        # TRL refuses one process that can see several.
        take_gpus(1)
    is_first = os.environ.get("RANK", "0") == "0"
    if is_first:
        adapter_of(chosen)
        typer.echo(count_in_words, err=True)
    try:
        trained = train_here(chosen, keep_scores)
    except NothingToLearn as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from None
    if is_first:
        shown = f" `harness-gym report {chosen.out}` shows the run." * (chosen.trainer != "sft")
        print(f"The model is in {trained}.{shown}")
