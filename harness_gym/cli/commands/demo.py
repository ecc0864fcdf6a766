"""`harness-gym demo`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from harness_gym.cli import options
from harness_gym.demo import run_demo


def command(
    out: Annotated[Path, typer.Option(help="The folder for the reports.")] = Path("runs/demo"),
    limit: Annotated[int, typer.Option(min=1, max=17, help="How many starter tasks.")] = 6,
    sandbox: options.Sandbox = "auto",
) -> None:
    if run_demo(out, limit, sandbox, Console(markup=False, highlight=False)):
        raise typer.Exit(1)
