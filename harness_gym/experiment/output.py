"""The files that sum up an experiment: its figures, its table, its picture and its page."""

from itertools import cycle
from pathlib import Path

from harness_gym.experiment.result import ExperimentResult
from harness_gym.report import Section
from harness_gym.report.plots import COLOURS, drawable
from harness_gym.report.text import as_markdown
from harness_gym.storage.atomic_write import write_atomically
from harness_gym.storage.json_files import write_json


def write_files(result: ExperimentResult, folder: Path) -> None:
    write_json(folder / "results.json", result.to_dict())
    write_atomically(folder / "table.md", as_markdown([Section("", items=[result.table()])]) + "\n")
    _save_plot(result, folder / "plot.png")
    result.page(result.title).write(folder)


def _save_plot(result: ExperimentResult, path: Path) -> None:
    from matplotlib.figure import Figure

    arms, tests = result.finished_arms, result.tests
    colours = dict(zip(arms, cycle(COLOURS), strict=False))
    curves = result.curves()
    figure = Figure(figsize=(11 if curves else 8, 4.2), layout="constrained")
    if curves:
        training, testing = figure.subplots(1, 2, sharey=True, width_ratios=(2, 3))
        training.set(title="Training, under each arm's own harnesses", xlabel="step")
        for curve in curves:
            training.plot(curve.x, curve.y, color=colours[curve.label])
    else:
        testing = figure.subplots()
    handles = []
    for number, arm in enumerate(arms):
        offset, look = 0.7 * ((number + 0.5) / len(arms) - 0.5), {"color": colours[arm]}
        for place, test in enumerate(tests):
            score, at = result.shown_score(arm, test), place + offset
            for seed in result.by_seed(arm, test).values():
                testing.plot(at + 0.03, 100 * seed, ".", alpha=0.45, **look)
            if score.low is not None and score.high is not None:
                testing.vlines(at, 100 * score.low, 100 * score.high, **look)
            (dot,) = testing.plot(at, 100 * score.estimate, "o", **look)
        handles.append(dot)
    text = {"parse_math": False}
    figure.axes[0].set_ylabel("score")
    testing.set_title("Tests: 95% intervals over seeds, and a small dot for each seed")
    testing.set_xticks(range(len(tests)), map(drawable, tests), **text)
    for panel in figure.axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", alpha=0.3)
    legend = figure.legend(handles, map(drawable, arms), loc="outside lower center", ncols=4)
    for label in legend.get_texts():
        label.set(**text)
    figure.suptitle(drawable(result.title), **text)
    figure.savefig(path, dpi=100)
