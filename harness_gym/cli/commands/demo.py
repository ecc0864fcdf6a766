"""`harness-gym demo`."""

from pathlib import Path
from typing import Annotated

import typer

from harness_gym.cli import options


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the reports.")] = Path("runs/demo"),
    limit: Annotated[int, typer.Option(min=1, max=17, help="How many starter tasks.")] = 6,
    sandbox: options.Sandbox = "auto",
) -> None:
    """Run scripted policies under many harnesses, and show where those that memorise break."""
    from rich.console import Console

    from harness_gym.demo import run_demo

    if run_demo(out, limit, sandbox, Console(markup=False, highlight=False)):
        raise typer.Exit(1)
