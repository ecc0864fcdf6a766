"""An experiment's one table, with its plot and its page."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from statistics import fmean

from harness_gym.experiment.results import Results
from harness_gym.report import IntervalPlot, LinePlot, Report, Section, Series, Table
from harness_gym.report.phrases import points
from harness_gym.report.plots import COLOURS, drawable
from harness_gym.stats import Estimate
from harness_gym.storage.atomic_write import write_atomically
from harness_gym.storage.json_files import write_json


def table_of(results: Results) -> Table:
    """Scores are in points, out of 100. The lead is on the first test, which is the main one."""
    main, leads, clear = results.tests[0], results.leads(), results.clear_leads()
    columns = ["Arm", "Seeds", *results.tests, f"Lead of {results.reference}, {main}"]
    if results.drop:
        columns.append("Drop from {} to {}".format(*results.drop))
    rows = []
    for arm in results.finished_arms:
        cells = [_cell(_on_the_scale(results.score(arm, test))) for test in results.tests]
        cells.append(_cell(leads.get((arm, main)), "+") + " *" * ((arm, main) in clear))
        cells += [_cell(results.dropped(arm), "+")] * bool(results.drop)
        rows.append([arm, str(len(results.of(arm))), *cells])
    return Table("", columns, rows)


def markdown(table: Table) -> str:
    def line(cells: Sequence[object]) -> str:
        escaped = (re.sub(r"([\\|<`])", r"\\\1", " ".join(str(cell).split())) for cell in cells)
        return f"| {' | '.join(escaped)} |"

    return "\n".join(
        [line(table.columns), "|---" * len(table.columns) + "|", *map(line, table.rows)]
    )


def notes_on(results: Results) -> list[str]:
    notes = ["Scores are out of 100, with 95% intervals over seeds. Leads are paired by seed."]
    leads, clear = results.leads(), results.clear_leads()
    for arm, test in clear:
        lead = leads[arm, test].estimate
        ahead, behind = (results.reference, arm) if lead > 0 else (arm, results.reference)
        notes.append(f"* On {test}, {ahead} is {points(abs(lead))} points ahead of {behind}.")
    if any(lead.p is not None for lead in leads.values()):
        which = "No other lead" if clear else "No lead"
        notes.append(f"{which} survives Holm's correction over all arms and tests.")
    if (asked := results.seeds * len(results.arms)) > len(results.runs):
        notes.append(
            f"The experiment is unfinished: {len(results.runs)} of its {asked} runs are in."
        )
    if unscored := sum(run.unscored for run in results.runs):
        episodes = sum(run.episodes for run in results.runs)
        notes.append(f"Unscored, and left out: {unscored:,} of {episodes:,} test episodes.")
    return notes


def write_results(results: Results, folder: Path) -> None:
    table, notes, leads = table_of(results), notes_on(results), results.leads()
    write_json(folder / "results.json", results.to_dict())
    write_atomically(folder / "table.md", f"{markdown(table)}\n")
    save_plot(results, folder / "plot.png")
    plots = [
        IntervalPlot(
            test,
            {arm: lead for (arm, on), lead in leads.items() if on == test},
            [arm for arm, on in results.clear_leads() if on == test],
        )
        for test in results.tests
    ]
    runs: list[list[str | int]] = [
        [run.arm, run.seed, *(points(run.scores[test]) for test in results.tests)]
        for run in results.runs
    ]
    text = f"The score of {results.reference}, minus each arm's. Coloured ones survive Holm's."
    curves = LinePlot(
        "Under each arm's own harnesses", _curves(results), "step", "score, out of 100"
    )
    sections = [
        Section("Scores", items=[table]),
        *[Section("Leads", text, plots)] * bool(leads),
        *[Section("Training", items=[curves])] * bool(curves.series),
        Section("Runs", items=[Table("", ["Arm", "Seed", *results.tests], runs)]),
    ]
    Report(title=results.title, notes=notes, sections=sections).write(folder)


def save_plot(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure

    arms, tests = results.finished_arms, results.tests
    colours = dict(zip(arms, cycle(COLOURS), strict=False))
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    training, testing = figure.subplots(1, 2, sharey=True, width_ratios=(2, 3))
    for curve in _curves(results):
        training.plot(curve.x, curve.y, color=colours[curve.label])
    handles = []
    for number, arm in enumerate(arms):
        offset, look = 0.7 * ((number + 0.5) / len(arms) - 0.5), {"color": colours[arm]}
        for place, test in enumerate(tests):
            score, at = _on_the_scale(results.score(arm, test)), place + offset
            for seed in results.by_seed(arm, test).values():
                testing.plot(at + 0.03, 100 * seed, ".", alpha=0.45, **look)
            if score.low is not None and score.high is not None:
                testing.vlines(at, 100 * score.low, 100 * score.high, **look)
            (dot,) = testing.plot(at, 100 * score.estimate, "o", **look)
        handles.append(dot)
    text = {"parse_math": False}
    training.set(title="Training, under each arm's own harnesses", xlabel="step", ylabel="score")
    testing.set_title("Tests: 95% intervals over seeds, and a small dot for each seed")
    testing.set_xticks(range(len(tests)), map(drawable, tests), **text)
    for panel in (training, testing):
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", alpha=0.3)
    legend = figure.legend(handles, map(drawable, arms), loc="outside lower center", ncols=5)
    for label in legend.get_texts():
        label.set(**text)
    figure.suptitle(drawable(results.title), **text)
    figure.savefig(path, dpi=100)


def _curves(results: Results) -> list[Series]:
    series = []
    for arm in results.finished_arms:
        at_step = defaultdict(list)
        for run in results.of(arm):
            for step, score in run.curve:
                at_step[step].append(score)
        if steps := sorted(at_step):
            series.append(Series(arm, steps, [100 * fmean(at_step[step]) for step in steps]))
    return series


def _on_the_scale(score: Estimate) -> Estimate:
    """With few seeds an interval may run past 0 or 1, where no mean score can be."""
    if score.low is None or score.high is None or not 0 <= score.estimate <= 1:
        return score
    return replace(score, low=max(score.low, 0), high=min(score.high, 1))


def _cell(value: Estimate | None, sign: str = "") -> str:
    if value is None:
        return ""
    if value.low is None or value.high is None or value.low == value.high:
        return points(value.estimate, sign)
    return f"{points(value.estimate, sign)} [{points(value.low)}, {points(value.high)}]"
