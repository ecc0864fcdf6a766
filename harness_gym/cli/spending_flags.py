"""The flags that keep a run's bill from being a surprise."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from harness_gym.cli.metering import CommandSpending

Prices = Annotated[
    tuple[float, float] | None,
    typer.Option("--prices", help="Dollars for a million tokens, read and written."),
]


@dataclass(frozen=True)
class SpendingFlags:
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Estimate tokens, cost and sensitivity. Ask no model."),
    ] = False
    prices: Prices = None
    token_cap: Annotated[
        int | None,
        typer.Option("--token-cap", min=1, help="Stop, in balance, before so many tokens in all."),
    ] = None
    assume_turns: Annotated[
        int | None,
        typer.Option(
            "--assume-turns", min=1, help="For --dry-run: an episode's turns. Default: 6."
        ),
    ] = None

    @contextmanager
    def metered(self, as_json: bool = False) -> Iterator["CommandSpending"]:
        """For around the run. A dry run ends the command inside it, once the run has a plan."""
        from harness_gym.cli.metering import CommandSpending, DryRunOver
        from harness_space import UsageError

        if self.assume_turns and not self.dry_run:
            raise UsageError("--assume-turns goes with --dry-run")
        spending = CommandSpending(self)
        try:
            yield spending
        except DryRunOver as over:
            if as_json:
                print(json.dumps(over.forecast.to_dict(spending.prices), indent=2))
            else:
                lines = over.forecast.lines(spending.prices, spending.token_cap)
                print("\n".join([*lines, *spending.uncounted_in_words()]))
                print("This was a dry run: no model was asked, and nothing was written.")
            raise typer.Exit from None
        if spending.prices is not None:
            print(f"Used: {spending.usage.in_words(spending.prices)}.", file=sys.stderr)
        for note in spending.notes():
            print(note, file=sys.stderr)
