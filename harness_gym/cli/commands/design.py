"""`harness-gym design`: a set of harnesses, or a bare array, and its balance."""

import json
import re
from pathlib import Path
from typing import Annotated

import typer

from harness_gym.cli import options
from harness_gym.report.balance.figures import array_figures, set_figures
from harness_gym.report.balance.table import balance_text
from harness_space import UsageError, harness_set
from orthogonal_designs import DesignError, nearly_orthogonal_array, orthogonal_array


def command(
    harnesses: options.Harnesses = "train",
    space: options.Space = "paper",
    k: Annotated[
        int | None, typer.Option("--k", min=1, help="Harnesses for each task; 2 by default.")
    ] = None,
    pairing: Annotated[str, typer.Option(help="nearest, random or repeat.")] = "nearest",
    levels: Annotated[
        str | None, typer.Option(help="Construct an array for these instead, such as 4,2^4.")
    ] = None,
    strength: Annotated[
        int | None, typer.Option(min=1, help="With --levels; 2 by default.")
    ] = None,
    runs: Annotated[int | None, typer.Option(min=1, help="With --levels: this many runs.")] = None,
    nearly: Annotated[
        bool, typer.Option("--nearly", help="With --runs: accept a nearly orthogonal design.")
    ] = False,
    as_json: options.AsJson = False,
    plot: Annotated[Path | None, typer.Option(help="Also draw it: a .png, .svg or .pdf.")] = None,
) -> None:
    def k_for(size: int) -> int:
        return k or (2 if pairing == "repeat" else min(2, size))

    try:
        if levels is None:
            if strength or runs or nearly:
                raise UsageError(
                    "--strength, --runs and --nearly go with --levels. For a set of a given size, "
                    "use --harnesses balanced:<count>."
                )
            chosen = harness_set(harnesses, space)
            title = f"{harnesses if ',' not in harnesses else 'list'} in {chosen[0].space.name}"
            figures = set_figures(title, chosen, k_for(len(chosen)), pairing)
        else:
            if (harnesses, space) != ("train", "paper"):
                raise UsageError("--levels makes a bare array; drop --harnesses and --space")
            counts = _parse_levels(levels)
            if not nearly:
                array = orthogonal_array(counts, strength or 2, runs)
            elif runs and strength in (None, 2):
                array, _ = nearly_orthogonal_array(counts, runs)
            else:
                raise UsageError("--nearly needs --runs, and aims at strength 2")
            figures = array_figures(f"levels {levels}", array, counts, k_for(len(array)), pairing)
    except DesignError as error:
        raise UsageError(str(error).replace("nearly_orthogonal_array", "--nearly")) from None
    if plot is not None:
        from harness_gym.report.balance.plot import save_plot

        save_plot(figures, plot.expanduser())
    print(json.dumps(figures) if as_json else balance_text(figures))


def _parse_levels(text: str) -> list[int]:
    levels = []
    for part in re.split(r"[\s,x*\u00d7]+", text.strip("[], ").replace("**", "^")):
        match = re.fullmatch(r"([0-9]{1,6})(?:\^([0-9]{1,3}))?", part)
        if match is None:
            raise UsageError(f"--levels takes numbers such as 3,3,2 or 4,2^4; {part!r} is not one")
        levels += [int(match[1])] * int(match[2] or 1)
    return levels
