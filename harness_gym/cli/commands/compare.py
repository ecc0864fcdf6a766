"""`harness-gym compare`: two or more evaluations, paired."""

from pathlib import Path
from typing import Annotated

import typer

from harness_gym.cli import options
from harness_gym.cli.run_flags import show
from harness_gym.evaluation.comparison.compare import compared
from harness_gym.runs.gate import Gate


def command(
    first: Annotated[Path, typer.Argument(help="An evaluation's folder, or a file of episodes.")],
    second: Annotated[Path, typer.Argument(help="Another. Changes are this minus the first.")],
    gate: Gate,
    more: Annotated[list[Path] | None, typer.Argument(help="Any others.")] = None,
    out: Annotated[Path | None, typer.Option("--out", help="A folder for a report.")] = None,
    space: options.StoredSpace = None,
    as_json: options.AsJson = False,
    markdown: options.Markdown = False,
) -> None:
    show(compared([first, second, *(more or ())], out, space), out, as_json, gate, markdown)
