"""What callers can add to a report. Every string is shown as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness_gym.stats import Estimate
from harness_space import UsageError

Cell = str | bool | int | float | Estimate | None


@dataclass(frozen=True)
class Series:
    """One line. `low` and `high` bound a band around it, and None leaves a gap."""

    label: str
    x: Sequence[float]
    y: Sequence[float | None]
    low: Sequence[float | None] | None = None
    high: Sequence[float | None] | None = None

    def __post_init__(self) -> None:
        if (self.low is None) != (self.high is None):
            raise UsageError(f"the series {self.label!r} needs both low and high, or neither")
        if any(len(v) != len(self.x) for v in (self.y, self.low, self.high) if v is not None):
            raise UsageError(f"the series {self.label!r} needs one value for each x")


@dataclass(frozen=True)
class LinePlot:
    title: str
    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""


@dataclass(frozen=True)
class IntervalPlot:
    """Differences of scores, drawn in points around zero. Those in `marked` stand out."""

    title: str
    estimates: Mapping[str, Estimate]
    marked: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise UsageError(f"each row of the table {self.title!r} needs a cell for each column")


@dataclass(frozen=True)
class Passage:
    """`effect` is a difference of scores, between the episodes of the two `harnesses`."""

    label: str
    text: str
    effect: Estimate | None
    harnesses: tuple[str, str]
    note: str = ""
    is_marked: bool = False
    is_struck: bool = False


@dataclass(frozen=True)
class MarkedText:
    """A text in passages, each beside its effect."""

    title: str
    passages: Sequence[Passage]


@dataclass(frozen=True)
class Section:
    """One that `replaces_findings` is for a run whose episodes should not be pooled."""

    title: str
    text: str = ""
    items: Sequence[LinePlot | IntervalPlot | Table | MarkedText] = ()
    replaces_findings: bool = False
