"""The miniature's figure: learning curves, held-out scores, and those by realization."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness_gym.miniature.experiment import ARMS
from harness_gym.miniature.results import Results
from harness_gym.stats import Estimate, clustered_mean
from harness_space import load_space

_COLOURS = dict(zip(ARMS, ("#777777", "#D55E00", "#009E73", "#0072B2"), strict=True))
_CURVE_POINTS = 10


def save_plot(results: Results, path: Path) -> None:
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    panels = figure.subplot_mosaic("ab;cc", sharey=True)
    _curves(panels["a"], results)
    _final(panels["b"], results)
    _by_realization(panels["c"], results)
    for panel in panels.values():
        panel.set(ylim=(-0.02, 1.02))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", alpha=0.3)
    figure.supylabel("share of games won", fontsize="medium")
    figure.legend(*panels["c"].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    seeds = len(results.of(ARMS[0]))
    figure.suptitle(f"A bilinear policy on generated ALFWorld: 95% intervals over {seeds} seeds")
    figure.savefig(path, dpi=100)


def _curves(panel: Axes, results: Results) -> None:
    steps = results.budget.steps
    spans = np.array_split(np.arange(steps), min(_CURVE_POINTS, steps))
    middles = [span.mean() + 1 for span in spans]
    for arm in ARMS[1:]:
        curves = np.array([run.curve for run in results.of(arm)])
        mean, low, high = _columns([clustered_mean(curves[:, span].mean(axis=1)) for span in spans])
        panel.plot(middles, mean, color=_COLOURS[arm])
        panel.fill_between(middles, low, high, color=_COLOURS[arm], alpha=0.15, linewidth=0)
    panel.set(title="In training, under each arm's own harnesses", xlabel="step")


def _final(panel: Axes, results: Results) -> None:
    for place, arm in enumerate(ARMS):
        scores = [run.held_out for run in results.of(arm)]
        panel.plot([place + 0.15] * len(scores), scores, ".", color=_COLOURS[arm], alpha=0.5)
        _intervals(panel, [place], [results.held_out(arm)], arm)
    panel.set_xticks(range(len(ARMS)), ARMS)
    panel.set(title="New games, held-out harnesses (a dot is a seed)", xlim=(-0.5, len(ARMS) - 0.5))


def _by_realization(panel: Axes, results: Results) -> None:
    labels = [each.label for part in load_space().components for each in part.realizations]
    for number, arm in enumerate(ARMS):
        runs = results.of(arm)
        means = [clustered_mean(run.by_realization[label] for run in runs) for label in labels]
        _intervals(panel, [at + 0.16 * (number - 1.5) for at in range(len(labels))], means, arm)
    panel.set_xticks(range(len(labels)), labels)
    panel.set(title="The same episodes, by realization")


def _intervals(panel: Axes, places: Sequence[float], means: Sequence[Estimate], arm: str) -> None:
    mean, low, high = _columns(means)
    panel.vlines(places, low, high, color=_COLOURS[arm])
    panel.plot(places, mean, "o", color=_COLOURS[arm], markersize=5, label=arm)


def _columns(means: Sequence[Estimate]) -> list[list[float]]:
    rows = np.array([(mean.estimate, mean.low, mean.high) for mean in means], float)
    columns: list[list[float]] = rows.T.tolist()
    return columns
