"""`harness-gym audit`: checks a task set before anyone trains on it."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from harness_gym.audit import CHECKS, audit
from harness_gym.audit.runner import task_ids
from harness_gym.cli import options
from harness_gym.cli.env_flags import EnvArgs, env_arguments
from harness_gym.envs.core.task_lists import listed_tasks, write_task_list
from harness_space.errors import UsageError, suggestion

_ENV_ARGUMENTS = ("limits", "policy_network", "checker_network", "force_build", "host_variables")


def command(
    tasks: options.Tasks = None,
    only: options.Only = None,
    named: Annotated[
        list[str] | None, typer.Option("--task", help="A task's id; repeat it for several.")
    ] = None,
    checks: Annotated[
        str,
        typer.Option(
            help="Any of oracle, network, nothing, empty, forged, crash, varies, imports, inputs, "
            "clock and runs-work, joined by commas."
        ),
    ] = "all",
    write_sound: Annotated[
        Path | None, typer.Option(help="Write the sound tasks' ids to this file, for --only.")
    ] = None,
    show: Annotated[int, typer.Option(min=0, help="Findings listed for each check.")] = 5,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on any finding.")] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="One a core by default.")] = None,
    sandbox: options.Sandbox = "auto",
    python: options.Python = None,
    env_args: EnvArgs = None,
    as_json: options.AsJson = False,
) -> None:
    arguments = env_arguments(env_args)
    for name in arguments.keys() - {*_ENV_ARGUMENTS}:
        raise UsageError(f"audit takes no argument {name!r}. {suggestion(name, _ENV_ARGUMENTS)}")
    listed = listed_tasks(only, task_ids(tasks), tasks or "the task set") if only else []
    names = [name.strip() for name in checks.split(",")]
    with Progress(console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("auditing", total=None)
        result = audit(
            tasks,
            checks=CHECKS if checks == "all" else names,
            only=[*listed, *(named or ())],
            workers=workers,
            sandbox=sandbox,
            python=python,
            progress=lambda done, total: progress.update(bar, completed=done, total=total),
            **arguments,
        )
    print(json.dumps(result.to_dict(), indent=2) if as_json else result.text(show))
    if write_sound:
        write_task_list(write_sound, result.sound)
    if strict and result.findings:
        raise typer.Exit(1)
