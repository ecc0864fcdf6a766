"""A comparison's result, and the sections of its page."""

from collections.abc import Mapping, Sequence

from harness_gym.evaluation.comparison.figures import Comparison, Term, in_one_shape
from harness_gym.evaluation.comparison.findings import (
    Described,
    address_of,
    better,
    findings_of,
    notes_on,
    quoted,
    remarks_on,
)
from harness_gym.report import Finding, IntervalPlot, Result, Section, Table
from harness_gym.report.phrases import bounds, points, titled, units
from harness_gym.report.result import GateFigures
from harness_gym.report.sections import Cell, Figure, episodes_address
from harness_gym.stats import Estimate, Scale

_TASKS_SHOWN = 10
_OVERALL = "Overall"


class ComparisonResult(Result):
    """`figures` are what `comparison.json` holds. `task_scores` has each run's on each task.

    `unplayed` says which runs are short of episodes.
    """

    figures: Comparison
    task_scores: list[dict[str, float]]
    unplayed: list[str]

    def to_dict(self) -> Comparison:
        return self.figures

    def sections(self) -> list[Section]:
        whole = in_one_shape(self.figures)
        runs = whole["runs"]
        changes = [
            {"": {**pair, "first": runs[0]["score"], "second": run["score"]}}
            | details["scores_under"]
            for run, pair, details in zip(
                runs[1:], whole["pairs"], whole["against_first"], strict=False
            )
        ]
        plots = [_plot(runs[0], run, own) for run, own in zip(runs[1:], changes, strict=True)]
        legend = (
            "Changes in the score, in points. Coloured ones are unlikely to be chance: they "
            "survive Holm's correction over the changes of their kind, at 5%."
        )
        remarks = [Finding("", line) for line in remarks_on(self.figures)]
        scale = Scale.of(score for own in self.task_scores for score in own.values())
        sections = [
            Section("Findings", items=findings_of(self.figures)),
            Section("Runs", items=[_runs(runs)]),
            Section(
                "Scores",
                f"Each is {units(scale)}, and leads to its episodes.",
                [_scores(runs, changes)],
            ),
            Section("Changes", legend, [*plots, *remarks]),
        ]
        moved = _moved(runs, self.task_scores)
        return sections + [Section("Tasks that moved most", items=[moved])] * bool(moved.rows)

    def brief(self) -> list[Section]:
        said = [Finding("", line) for line in remarks_on(self.figures) + self.caveats()]
        return [Section("", items=findings_of(self.figures) + said)]

    def caveats(self) -> list[str]:
        return notes_on(self.figures) + [f"Incomplete: {each}." for each in self.unplayed]

    def gate_figures(self) -> GateFigures:
        """Those of the worst of the later runs, on the tasks that all have scored."""
        first, *later = runs = in_one_shape(self.figures)["runs"]
        worst = min(later, key=lambda run: run["score"])
        return GateFigures(
            worst["score"],
            (first["score"] - worst["score"], f"from {quoted(first)} to {quoted(worst)}"),
            max(run["unscored"] / run["episodes"] for run in runs),
            ", and ".join(self.unplayed),
        )


def _runs(runs: list[Described]) -> Table:
    rows: list[list[Cell]] = [
        [
            run["name"],
            run["model"],
            Figure(points(run["score"]), episodes_address(run=run["name"], order="lowest")),
            Figure(bounds({"low": run["score_low"], "high": run["score_high"]})),
            Figure(f"{run['episodes']:,}", episodes_address(run=run["name"])),
            Figure(f"{run['unscored']:,}", episodes_address(run=run["name"], scored="no")),
        ]
        for run in runs
    ]
    return Table("", ["Run", "Model", "Score", "95% interval", "Episodes", "Unscored"], rows)


def _scores(runs: list[Described], changes: list[dict[str, Term]]) -> Table:
    rows: list[list[Cell]] = []
    for name, term in changes[0].items():
        scores = [term["first"], *(own[name]["second"] for own in changes)]
        cells = [
            Figure(points(score), episodes_address(run=run["name"], under=_under(name)))
            for run, score in zip(runs, scores, strict=True)
        ]
        if len(runs) == 2:
            verdict = better(runs[0], runs[1], term) or "neither, clearly"
        else:
            best = [
                r for r, s in zip(runs, scores, strict=True) if points(s) == points(max(scores))
            ]
            verdict = "all alike" if len(best) == len(runs) else ", ".join(r["name"] for r in best)
        rows.append([_label(name, term), *cells, verdict])
    last = "Better" if len(runs) == 2 else "Highest"
    return Table("", ["Under", *(run["name"] for run in runs), last], rows)


def _plot(first: Described, second: Described, changes: dict[str, Term]) -> IntervalPlot:
    terms = {_label(name, term): (name, term) for name, term in changes.items()}
    return IntervalPlot(
        f"{quoted(second)} minus {quoted(first)}",
        {label: Estimate(t["estimate"], t["low"], t["high"]) for label, (_, t) in terms.items()},
        [label for label, (_, term) in terms.items() if term["significant"]],
        {label: address_of(first, second, t, _under(name)) for label, (name, t) in terms.items()},
    )


def _moved(runs: list[Described], tasks: Sequence[Mapping[str, float]]) -> Table:
    scores = {task: [own[task] for own in tasks] for task in tasks[0]}
    spreads = {task: max(own) - min(own) for task, own in scores.items() if max(own) > min(own)}
    rows: list[list[Cell]] = []
    for task in sorted(spreads, key=lambda task: -spreads[task])[:_TASKS_SHOWN]:
        cells = [
            Figure(points(score), episodes_address(run=run["name"], of=task))
            for run, score in zip(runs, scores[task], strict=True)
        ]
        rows.append([task, *cells])
    return Table("", ["Task", *(run["name"] for run in runs)], rows)


def _label(name: str, term: Term) -> str:
    return titled(name, term["title"]) if name else _OVERALL


def _under(name: str) -> list[str]:
    return [name] if name else []
