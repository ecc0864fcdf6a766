"""`harness-gym audit`: checks a task set before anyone trains on it."""

import json
from typing import Annotated

import typer

from harness_gym.cli import options


def register(app: typer.Typer) -> None:
    app.command()(audit)


def audit(
    tasks: options.Tasks = None,
    only: Annotated[
        list[str] | None, typer.Option("--task", help="A task's id; repeat it for several.")
    ] = None,
    checks: Annotated[
        str,
        typer.Option(
            help="Any of nothing, empty, crash, varies, imports, inputs, clock and runs-work, "
            "joined by commas."
        ),
    ] = "all",
    show: Annotated[int, typer.Option(min=0, help="Findings listed for each check.")] = 5,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on any finding.")] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="One a core by default.")] = None,
    sandbox: options.Sandbox = "auto",
    python: options.Python = None,
    as_json: options.AsJson = False,
) -> None:
    """Find tasks that pay for no work, have unreliable checkers, or lack an input."""
    from rich.console import Console
    from rich.progress import Progress

    import harness_gym.audit

    names = [name.strip() for name in checks.split(",")]
    with Progress(console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("auditing", total=None)
        result = harness_gym.audit.audit(
            tasks,
            checks=harness_gym.audit.CHECKS if checks == "all" else names,
            only=only or (),
            workers=workers,
            sandbox=sandbox,
            python=python,
            progress=lambda done, total: progress.update(bar, completed=done, total=total),
        )
    print(json.dumps(result.to_dict(), indent=2) if as_json else result.text(show))
    if strict and result.findings:
        raise typer.Exit(1)
