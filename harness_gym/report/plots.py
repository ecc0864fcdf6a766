"""Draws the plots that need no script."""

import warnings
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from itertools import cycle
from math import ceil
from textwrap import fill

import numpy as np

from harness_gym.envs.core.transcript import printable
from harness_gym.report.sections import LinePlot
from harness_space.text import encodable

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_DASHES = ("-", "--", ":", "-.")
_LEGEND_CHARS = 32
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "harness-gym",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3ae",
    "axes.grid": True,
    "grid.color": "#e8ebef",
}


@dataclass(frozen=True)
class Axis:
    """Runs from `low` to `high`, with zero on a tick."""

    low: float
    high: float
    step: float

    @classmethod
    def around(cls, values: Iterable[float | None]) -> "Axis":
        known = [0.0, *(value for value in values if value is not None)]
        below, above = -min(known), max(known)
        steps = (digit * 10.0**power for power in range(-2, 300) for digit in (1, 2, 5))
        step = next(step for step in steps if below + above <= 7 * step)
        return cls(-step * max(1, ceil(below / step)), step * max(1, ceil(above / step)), step)

    @property
    def ticks(self) -> list[float]:
        count = round((self.high - self.low) / self.step)
        return [self.low + index * self.step for index in range(count + 1)]

    def at(self, value: float) -> float:
        """In percent of the width."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def line_plot_address(plot: LinePlot) -> str:
    """The plot as a data address. As an image, nothing in it can run."""
    import matplotlib
    from matplotlib.figure import Figure

    image = BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type,unused-ignore]
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(9, 3.8), layout="constrained")
        axes = figure.subplots()
        looks = cycle((colour, dash) for dash in _DASHES for colour in COLOURS)
        lines = []
        for series, (colour, dash) in zip(plot.series, looks, strict=False):
            marker = "o" if len(series.x) <= 25 else ""
            y = np.array(series.y, float)
            lines += axes.plot(series.x, y, color=colour, ls=dash, marker=marker, markersize=3.5)
            if series.low is not None:
                low, high = np.array(series.low, float), np.array(series.high, float)
                axes.fill_between(series.x, low, high, color=colour, alpha=0.15, linewidth=0)
        if not any(value for series in plot.series for value in series.y):
            # Matplotlib would zoom in on zero, with negative ticks.
            axes.set_ylim(-0.05, 1)
        if all(x % 1 == 0 for series in plot.series for x in series.x):
            axes.locator_params("x", integer=True, min_n_ticks=1)
        axes.set(xlabel=drawable(plot.x_label), ylabel=drawable(plot.y_label), axisbelow=True)
        labels = [fill(drawable(series.label), _LEGEND_CHARS) for series in plot.series]
        if any(labels):
            figure.legend(lines, labels, loc="outside right upper", frameon=False)
        figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def drawable(text: str) -> str:
    return printable(encodable(text))
