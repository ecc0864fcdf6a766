"""What callers can add to a report. Every string is shown as text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from urllib.parse import urlencode

from harness_gym.stats import Estimate
from harness_space import UsageError
from harness_space.text import encodable

# A view of this page, or of the report in a folder beside it. `assets/address.js` follows it.
_ADDRESS = re.compile(r"([\w-]+/report\.html)?(#.*)?")


def _check_address(address: str) -> None:
    if not _ADDRESS.fullmatch(address):
        raise UsageError(f"{address!r} is no address in a report, as #episodes?under=T2 is")


@dataclass(frozen=True)
class Figure:
    """A number that is already in words, and the view that it leads to."""

    text: str
    address: str = ""

    def __post_init__(self) -> None:
        _check_address(self.address)


Cell = str | bool | int | float | Estimate | Figure | None


def cell_text(value: object) -> str:
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, Real) and not isinstance(value, Integral):
        number = float(value)
        return f"{number:.2g}" if 0 < abs(number) < 0.005 else f"{number:z,.3f}"
    return value.text if isinstance(value, Figure) else str(value)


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
    """Differences of scores, drawn in points around zero. Those in `marked` stand out.

    `addresses` has the view that a row leads to, such as `#episodes?under=T2`.
    """

    title: str
    estimates: Mapping[str, Estimate]
    marked: Sequence[str] = ()
    addresses: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for address in self.addresses.values():
            _check_address(address)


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
    """`effect` is a difference of scores, between the episodes of the two `harnesses`.

    With a `copy_label`, a button that says it copies the text.
    """

    label: str
    text: str
    effect: Estimate | None
    harnesses: tuple[str, str]
    note: str = ""
    is_marked: bool = False
    is_struck: bool = False
    copy_label: str = ""


@dataclass(frozen=True)
class MarkedText:
    """A text in passages, each beside its effect."""

    title: str
    passages: Sequence[Passage]


@dataclass(frozen=True)
class Finding:
    """`tone` is `gain`, `loss`, `cause` or empty. Only a cause has a `fix`.

    `button` names an `address` that leads to no transcripts.
    """

    headline: str
    text: str
    tone: str = ""
    address: str = ""
    fix: str = ""
    button: str = ""

    def __post_init__(self) -> None:
        _check_address(self.address)


@dataclass(frozen=True)
class Section:
    """One that `replaces_findings` is for a run whose episodes should not be pooled."""

    title: str
    text: str = ""
    items: Sequence[LinePlot | IntervalPlot | Table | MarkedText | Finding] = ()
    replaces_findings: bool = False


def episodes_address(**filters: str | Sequence[str]) -> str:
    """The list of episodes, narrowed down.

    `under` takes realizations, harnesses or drawn options, and `of` a task. The other filters are
    `run`, `step`, `ending`, `cause`, `count`, `error`, `scored=no`, and `search` with `inside=yes`.
    `order` is `lowest`, `highest` or `longest`. `first=loss` or `first=gain` sorts by the gap to
    the task's episodes under `against`, or in `against_run`.
    """
    pairs = [
        (name, encodable(value))
        for name, values in filters.items()
        for value in ([values] if isinstance(values, str) else values)
    ]
    return f"#episodes?{urlencode(pairs)}" if pairs else "#episodes"


def contrast_address(change: float, **filters: str | Sequence[str]) -> str:
    """Those episodes, with the ones that show `change` best at the top."""
    return episodes_address(**filters, first="gain" if change > 0 else "loss")
