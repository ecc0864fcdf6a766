"""`harness-gym compare`: two or more evaluations, paired."""

import json
from pathlib import Path
from typing import Annotated

import typer

from harness_gym.cli import options
from harness_gym.cli.commands.report import StoredSpace
from harness_gym.evaluation.comparison import compare, in_words


def command(
    first: Annotated[Path, typer.Argument(help="An evaluation's folder, or a file of episodes.")],
    second: Annotated[Path, typer.Argument(help="Another. Changes are this minus the first.")],
    more: Annotated[list[Path] | None, typer.Argument(help="Any others.")] = None,
    out: Annotated[Path | None, typer.Option("--out", help="A folder for a report.")] = None,
    space: StoredSpace = None,
    as_json: options.AsJson = False,
) -> None:
    comparison = compare(first, second, *(more or ()), out=out, space=space)
    lines = in_words(comparison) + ([f"Report: {out / 'report.html'}"] if out else [])
    print(json.dumps(comparison, indent=2) if as_json else "\n".join(lines))
