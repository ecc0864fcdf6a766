"""A training run's figures by step, and the report that shows them while it runs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from harness_gym.report.causes import FIXES_IN_TRAINING
from harness_gym.report.report import Report
from harness_gym.report.result import Result
from harness_gym.report.sections import LinePlot, Section, Series
from harness_gym.report.transcripts import object_at
from harness_gym.rollouts import read_records
from harness_gym.storage import formats
from harness_gym.storage.json_files import read_stamped, validated, write_json
from harness_space import Space, UsageError, load_space

CURVES = "curves.json"
SAMPLED_EPISODES = "sampled-episodes.jsonl"

_MOST_POINTS = 40
_SCORE = "score, in points"
_TROUBLE = {
    "format_errors": "calls with a format error",
    "ends/max_turns": "episodes at the turn limit",
    "ends/context_overflow": "episodes out of tokens",
    "unscored": "unscored episodes",
}


@dataclass(frozen=True)
class Point:
    """`metrics` are `batch_metrics` of all the step's episodes, and not only of those kept."""

    step: int
    validation: bool
    episodes: int
    metrics: dict[str, float]


@dataclass(frozen=True)
class Curves:
    model: str
    space: str
    points: list[Point] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        write_json(folder / CURVES, formats.CURVES.stamped(asdict(self)))

    @classmethod
    def read(cls, folder: Path) -> "Curves | None":
        data = read_stamped(folder / CURVES, formats.CURVES)
        return None if data is None else validated(data, cls, folder / CURVES)

    def of(self, validation: bool) -> list[Point]:
        return [point for point in self.points if point.validation == validation]

    def series(self, label: str, metric: str, validation: bool = False) -> Series:
        """A long run's steps are averaged in spans, since one step shows few tasks."""
        points = self.of(validation)
        width = -(-len(points) // _MOST_POINTS) or 1
        spans = [points[start : start + width] for start in range(0, len(points), width)]
        known = [[point for point in span if metric in point.metrics] for span in spans]
        return Series(
            label,
            [fmean(point.step for point in span) for span in known if span],
            [fmean(point.metrics[metric] for point in span) for span in known if span],
        )

    def in_words(self) -> list[str]:
        lines = []
        for validation, name in ((False, "Training"), (True, "Validation")):
            if scored := [point for point in self.of(validation) if "score" in point.metrics]:
                ends = dict.fromkeys(
                    f"{100 * point.metrics['score']:.1f} at step {point.step}"
                    for point in (scored[0], scored[-1])
                )
                lines.append(f"{name} scores {', and '.join(ends)}.")
        return lines


class TrainingResult(Result):
    """The curves are on the page, and the notes say where they begin and end."""

    curves: Curves

    def to_dict(self) -> dict[str, Any]:
        return asdict(self.curves)

    def sections(self) -> list[Section]:
        return []


def training_report(folder: Path, space: str | None = None) -> tuple[Report, Curves]:
    curves = Curves.read(folder)
    if curves is None:
        raise UsageError(f"{folder} has no {CURVES}: the run has not finished a step yet")
    path = folder / SAMPLED_EPISODES
    records = list(read_records(path)) if path.exists() else []
    named = object_at(records[0].settings, "env_kwargs").get("space") if records else None
    loaded = load_space(space or named or curves.space)
    played = sum(point.episodes for point in curves.points)
    note = (
        f"The curves count all {played:,} episodes. Everything else is of the {len(records):,} "
        "that were kept, which come from every stage of training. To measure one checkpoint, "
        "evaluate it."
    )
    report = Report(
        records,
        title=f"Training of {curves.model}" if curves.model else "Training",
        model=curves.model,
        notes=[*curves.in_words(), note],
        space=loaded,
        sections=_sections(curves, loaded),
    )
    for cause in report.summary["causes"]:
        cause["fix"] = FIXES_IN_TRAINING.get(cause["cause"], cause["fix"])
    return report, curves


def _sections(curves: Curves, space: Space) -> list[Section]:
    overall = [curves.series("training", "score"), curves.series("validation", "score", True)]
    if (reward := curves.series("training reward", "reward")).y != overall[0].y:
        overall.append(reward)
    trouble = [curves.series(label, metric) for metric, label in _TROUBLE.items()]
    plots = [_plot("Score", overall, _SCORE)]
    if seen := [series for series in trouble if any(series.y)]:
        plots.append(_plot("What goes wrong", seen, "percent"))
    # Effects pooled over all steps would be those of no one model.
    sections = [Section("Curves", items=plots, replaces_findings=True)]
    for validation, title in ((False, "Training"), (True, "Validation")):
        plots = [
            _plot(
                component.title.capitalize(),
                [
                    curves.series(f"{each.label} {each.title}", f"score/{each.label}", validation)
                    for each in component.realizations
                ],
                _SCORE,
            )
            for component in space.components
        ]
        if drawn := [plot for plot in plots if plot.series]:
            text = "Plain means: at any one step, the lines are of different tasks."
            sections.append(Section(f"{title} by realization", text, drawn))
    return sections


def _plot(title: str, series: Sequence[Series], y_label: str) -> LinePlot:
    scaled = [replace(each, y=[100 * (y or 0) for y in each.y]) for each in series if each.x]
    return LinePlot(title, scaled, "step", y_label)
