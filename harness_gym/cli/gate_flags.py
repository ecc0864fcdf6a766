"""The thresholds that turn a run into a check for CI."""

import sys
from dataclasses import asdict, dataclass
from math import isnan
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from harness_gym.evaluation.gate import Figures


def _a_number(value: float | None) -> float | None:
    """Nothing is under or over NaN, so it would pass every run."""
    if value is not None and isnan(value):
        raise typer.BadParameter("it must be a number")
    return value


def _threshold(flag: str, help: str, **bounds: Any) -> Any:
    return typer.Option(flag, **bounds, callback=_a_number, help=f"Exit with 1 if {help}")


@dataclass(frozen=True)
class GateFlags:
    min_score: Annotated[
        float | None, _threshold("--min-score", "the score is under this, such as 0.8.")
    ] = None
    max_drop: Annotated[
        float | None,
        _threshold("--max-drop", "the worst drop in the score is over this, such as 0.1.", min=0),
    ] = None
    max_unscored: Annotated[
        float | None,
        _threshold("--max-unscored", "a larger share of episodes is unscored.", min=0, max=1),
    ] = None

    def enforce(self, figures: "Figures") -> None:
        from harness_gym.envs.core.transcript import printable
        from harness_gym.evaluation.gate import Gate

        if failures := Gate(**asdict(self)).failures(figures):
            sys.stdout.flush()
            print(printable(f"gate failed: {'; '.join(failures)}"), file=sys.stderr)
            raise typer.Exit(1)
