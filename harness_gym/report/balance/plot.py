"""A design's figures as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harness_gym.report.balance.figures import Figures, caption
from harness_space import UsageError

_SUFFIXES = (".png", ".svg", ".pdf")
_MOST_LABELS = 40
_BLUE = "#3b6ea5"


def save_plot(figures: Figures, path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"the plot's name must end in {', '.join(_SUFFIXES)}; {path} does not")
    figure = Figure(figsize=(14, 8), layout="constrained")
    figure.suptitle(caption(figures), parse_math=False)
    panels = figure.subplot_mosaic("PPEE;PPDD;PPHW")
    _pairs(panels["P"], figures)
    partners = f"k={figures['k']}, {figures['pairing']} partners"
    _bars(panels["E"], f"Exposure ({partners})", figures["harnesses"], figures["exposure"])
    panels["E"].axhline(1, color="black", linewidth=0.8)
    panels["E"].tick_params(axis="x", labelrotation=90, labelsize=7)
    shares = figures["differing_shares"]
    _bars(panels["D"], "Share of partners that differ", list(shares), list(shares.values()))
    panels["D"].set_ylim(0, 1)
    sizes = [str(size) for size in range(1, len(shares) + 1)]
    _bars(panels["H"], "Runs at each distance", sizes, figures["distance_distribution"][1:])
    _bars(panels["W"], "Word-length pattern", sizes, figures["word_length_pattern"][1:])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=120)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from error


def _bars(axes: Axes, title: str, labels: Sequence[str], values: Sequence[float]) -> None:
    places = range(len(values))
    if len(labels) <= _MOST_LABELS:
        axes.bar(places, values, color=_BLUE)
        axes.set_xticks(places, labels, parse_math=False)
    else:
        axes.stairs(values, fill=True, color=_BLUE)
    axes.set_title(title)
    axes.spines[["top", "right"]].set_visible(False)


def _pairs(axes: Axes, figures: Figures) -> None:
    components = figures["components"].values()
    labels = [label for component in components for label in component]
    sizes = [len(component) for component in components]
    present = np.zeros((len(figures["array"]), len(labels)))
    np.put_along_axis(present, np.array(figures["array"]) + np.cumsum(sizes) - sizes, 1, axis=1)
    owner = np.repeat(np.arange(len(sizes)), sizes)
    counts = np.where(owner[:, None] == owner, np.nan, present.T @ present)
    most = np.nan_to_num(counts).max()
    image = axes.imshow(counts, cmap="Blues", vmin=0, vmax=1.6 * max(most, 1))
    axes.set_title("Runs that have both realizations")
    if len(labels) > _MOST_LABELS:
        axes.figure.colorbar(image, ax=axes, ticks=MaxNLocator(integer=True))
        return
    axes.set_xticks(range(len(labels)), labels, parse_math=False)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    for row, column in np.argwhere(~np.isnan(counts)).tolist():
        axes.text(column, row, f"{counts[row, column]:.0f}", ha="center", va="center", fontsize=8)
