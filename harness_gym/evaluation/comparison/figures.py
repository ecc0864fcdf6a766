"""The figures of a comparison, as `comparison.json` holds them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from harness_gym.report.causes import common_causes
from harness_gym.report.effects import estimate_effects, labels_in
from harness_gym.report.phrases import by_name, realization_titles
from harness_gym.report.rows import Row, task_scores
from harness_gym.runs.folder import StoredRun
from harness_gym.stats import Scale, clustered_mean, mark_significant, paired_comparison
from harness_gym.stats.means import means_by
from harness_gym.storage import formats
from harness_space import Space, UsageError

Comparison = dict[str, Any]
Term = dict[str, Any]

_OF_AN_ESTIMATE = ("estimate", "low", "high", "p")


@dataclass(frozen=True)
class ComparedRun:
    name: str
    stored: StoredRun
    rows: list[Row]


class Pairing:
    """What the runs have in common. `task_scores` has each run's mean for each such task."""

    def __init__(self, runs: Sequence[ComparedRun], space: Space) -> None:
        self._runs, self._space = runs, space
        self._scale = Scale.of(row.score for run in runs for row in run.rows)
        cells = [_cells(run.rows) for run in runs]
        tasks = set.intersection(*({task for task, _ in own} for own in cells))
        if not tasks:
            *others, last = (str(run.stored.episodes) for run in runs)
            raise UsageError(f"{', '.join(others)} and {last} have no scored task in common")
        played = [{cell for cell in own if cell[0] in tasks} for own in cells]
        shared = set.intersection(*played)
        self._is_by_cell = 2 * len(shared) >= min(map(len, played))
        # One row for each task and harness, in the same order in every run.
        self._sides = [
            [Row(*cell, own[cell]) for cell in sorted(shared if self._is_by_cell else kept)]
            for own, kept in zip(cells, played, strict=True)
        ]
        self.task_scores = list(map(task_scores, self._sides))

    def figures(self) -> Comparison:
        runs, scores = list(map(self._described, range(len(self._runs)))), self.task_scores
        every_task = {row.task for run in self._runs for row in run.rows}
        shared = {
            "paired_by": "task and harness" if self._is_by_cell else "task",
            "tasks": len(scores[0]),
            "tasks_left_out": len(every_task) - len(scores[0]),
        }
        pairs = [
            _change(scores[first], scores[second], self._scale) | {"first": first, "second": second}
            for first, second in combinations(range(len(runs)), 2)
        ]
        mark_significant(pairs)
        details = [self._against_first(at) for at in range(1, len(runs))]
        mark_significant(term for own in details for term in own["scores_under"].values())
        mark_significant(term for own in details for term in own["effect_changes"].values())
        if len(runs) > 2:
            many = {"runs": runs, **shared, "pairs": pairs, "against_first": details}
            return formats.COMPARISONS.stamped(many)
        change = {key: pairs[0][key] for key in _OF_AN_ESTIMATE}
        whole = {"first": runs[0], "second": runs[1], **shared, "change": change, **details[0]}
        return formats.COMPARISON.stamped(whole)

    def _described(self, at: int) -> dict[str, Any]:
        run = self._runs[at]
        designed = [row for row in run.rows if not row.is_reference]
        score = clustered_mean(self.task_scores[at].values(), scale=self._scale)
        return {
            "name": run.name,
            "path": str(run.stored.episodes),
            "model": run.stored.manifest.model,
            "scripted": run.stored.manifest.scripted,
            "sources": sorted({row.source for row in run.rows} - {""}),
            "episodes": len(designed),
            "unscored": sum(row.score is None for row in designed),
            "score": score.estimate,
            "score_low": score.low,
            "score_high": score.high,
            "causes": common_causes(row.cause for row in designed if row.score is not None),
        }

    def _against_first(self, at: int) -> dict[str, Any]:
        return {
            "base_gap_change": self._gap_change(at),
            "scores_under": self._scores_under(at) if self._is_by_cell else {},
            "effect_changes": self._effect_changes(at) if self._is_by_cell else {},
        }

    def _scores_under(self, at: int) -> dict[str, Term]:
        """Under each realization that varies, or else under each outside harness."""
        side = self._sides[0]
        labels = labels_in(self._space, (row.harness for row in side))
        places = defaultdict(list)
        for place, row in enumerate(side):
            for name in labels.get(row.harness, [row.harness]):
                places[name].append(place)
        names = sorted(places, key=by_name)
        titles = realization_titles(self._space) if labels else dict.fromkeys(names, "")
        bases = {
            each.label: component.realizations[0].label
            for component in (self._space.components if labels else ())
            for each in component.realizations
        }
        found = {}
        for name in (name for name in titles if 0 < len(places[name]) < len(side)):
            before, after = (
                task_scores([self._sides[n][p] for p in places[name]]) for n in (0, at)
            )
            found[name] = {
                "title": titles[name],
                "base": bases.get(name),
                **_change(before, after, self._scale),
            }
        return found

    def _effect_changes(self, at: int) -> dict[str, Term]:
        """A regression is linear, so effects on differences are differences of effects."""
        sides = self._sides[0], self._sides[at]
        differences = [
            Row(old.task, old.harness, (new.score or 0) - (old.score or 0))
            for old, new in zip(*sides, strict=True)
        ]
        fits = [estimate_effects(rows, self._space) for rows in sides]
        fits.append(estimate_effects(differences, self._space, self._scale.of_differences))
        first, second, changes = (fit.main | fit.interactions for fit in fits)
        return {
            name: {**term, "first": first[name]["estimate"], "second": second[name]["estimate"]}
            for name, term in changes.items()
        }

    def _gap_change(self, at: int) -> Term | None:
        base, gaps = self._space.base.name, []
        for run, side in ((self._runs[n], self._sides[n]) for n in (0, at)):
            at_base = task_scores([row for row in run.rows if row.harness == base])
            rest = task_scores([row for row in side if row.harness != base])
            gaps.append({task: at_base[task] - rest[task] for task in rest if task in at_base})
        return _change(gaps[0], gaps[1], self._scale.of_differences) or None


def _change(before: dict[str, float], after: dict[str, float], scale: Scale) -> Term:
    """Empty if they have no task in common."""
    if (paired := paired_comparison(before, after, scale)) is None:
        return {}
    return {"first": paired.first, "second": paired.second, **paired.change.to_dict()}


def in_one_shape(comparison: Comparison) -> Comparison:
    """A comparison of two runs, with the keys that one of many has."""
    if "runs" in comparison:
        return comparison
    pair = {"first": 0, "second": 1, **comparison["change"]}
    mark_significant([pair])
    runs = [comparison["first"], comparison["second"]]
    return {**comparison, "runs": runs, "pairs": [pair], "against_first": [comparison]}


def _cells(rows: list[Row]) -> dict[tuple[str, str], float]:
    scored = ((row, row.score) for row in rows if row.score is not None and not row.is_reference)
    return means_by(((row.task, row.harness), score) for row, score in scored)
