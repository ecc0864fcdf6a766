"""`harness-gym check`: finds the mistakes in a space's file, and unfair renamings."""

from math import prod
from typing import Annotated, Any

import typer

from harness_gym.cli.env_flags import FamilyFlags
from harness_gym.envs.clawgym.tools import TOOLS
from harness_gym.envs.core.renaming_check import renaming_report
from harness_gym.envs.core.transcript import format_prompts, printable
from harness_gym.rollouts.make_env import make_chat_env
from harness_gym.runs.plan import sample_tasks
from harness_space import Space, UsageError
from harness_space.config.dry_run import dry_run, solo_harnesses, warnings_about
from harness_space.config.loading import checked_space, space_file


def command(
    family_flags: FamilyFlags,
    file: Annotated[
        str | None, typer.Argument(help="A space's YAML file, or a bundled space's name.")
    ] = None,
    show: Annotated[
        bool, typer.Option("--show", help="Print a sample conversation for each realization.")
    ] = False,
    env: Annotated[
        str | None,
        typer.Option("--env", help="An env id: check that renaming leaves its tasks fair."),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="With --env: open this many tasks.")] = 30,
    call_tools: Annotated[
        bool,
        typer.Option(
            "--call-tools",
            help="With --env: really call each tool with sample values, and check its result too.",
        ),
    ] = False,
) -> None:
    if env is not None:
        _check_env(env, family_flags.arguments(space=file), limit, call_tools)
    elif file is not None:
        _check_space(file, show)
    else:
        raise UsageError("name a space's file, or an env with --env, or both")


def _check_env(env: str, arguments: dict[str, Any], limit: int, call_tools: bool) -> None:
    with make_chat_env(env, arguments) as made:
        tasks = sample_tasks(made.task_ids, 0, limit)
        found = list(renaming_report(made.family, made.space, tasks, call_tools))
        checked = f"{len(tasks):,} of {len(made.task_ids):,} tasks in the space {made.space.name!r}"
    for is_unfair, text in sorted(found, key=lambda each: each[0]):
        print(printable(f"{'warning' if is_unfair else 'note'}: {text}"))
    count = sum(is_unfair for is_unfair, _ in found)
    print(printable(f"{env}: {count or 'no'} unfair renaming{'s' * (count != 1)} in {checked}"))
    if not call_tools:
        print("No tool was called, so results were not checked; --call-tools does that.")
    if count:
        raise typer.Exit(1)


def _check_space(file: str, show: bool) -> None:
    space = checked_space(space_file(file))
    for label, harness in solo_harnesses(space).items():
        prompts = dry_run(harness, TOOLS)
        if show:
            print(f"===== {label}, in {harness} =====\n{format_prompts(prompts)}\n")
    print(printable(_outline(space)))
    for warning in warnings_about(space, TOOLS):
        print(printable(f"warning: {warning}"))
    print(printable(f"{file}: no mistakes found"))


def _outline(space: Space) -> str:
    lines = []
    for component in space.components:
        lines.append(f"{component.key}: {component.title}")
        lines += [f"  {each.label:4} {each.title}" for each in component.realizations]
    count = prod(space.levels)
    size = f"{count} harness{'es' * (count > 1)}"
    return "\n".join([*lines, f"{size}, base {space.base}, fingerprint {space.fingerprint}"])
