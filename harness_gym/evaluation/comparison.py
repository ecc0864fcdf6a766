"""Pairs two evaluations, such as before and after training."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness_gym.evaluation.folder import StoredRun
from harness_gym.report import IntervalPlot, Report, Section, Table
from harness_gym.report.additions import check_no_section_is_lost
from harness_gym.report.effects import estimate_effects
from harness_gym.report.findings import interval, points
from harness_gym.report.rows import Row, row_of, task_scores, with_distinct_tasks
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.stats import Estimate, clustered_mean, paired_difference
from harness_gym.stats.estimate import ALPHA
from harness_gym.stats.means import means_by
from harness_gym.storage import formats
from harness_gym.storage.json_files import write_json
from harness_space import Space, UsageError, load_space

_TASKS_SHOWN = 20

Comparison = dict[str, Any]


def compare(
    first: str | os.PathLike[str],
    second: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    space: str | Space | None = None,
) -> Comparison:
    """Every change is `second` minus `first`. `out` gets `comparison.json` and `report.html`.

    Episodes are paired by task and harness. If the runs share under half of their harnesses, they
    are paired by task alone, and effects are not compared.
    """
    if out is not None and Path(out, EPISODES).exists():
        raise UsageError(f"{out} holds an evaluation and its report; write somewhere else")
    runs = StoredRun.at(first), StoredRun.at(second)
    space = load_space(space or runs[0].manifest.space)
    whole = [with_distinct_tasks(list(map(row_of, run.records()))) for run in runs]
    tasks = task_scores(whole[0]).keys() & task_scores(whole[1]).keys()
    cells = [_cells([r for r in rows if r.task in tasks and not r.is_reference]) for rows in whole]
    shared = sorted(cells[0].keys() & cells[1].keys())
    is_by_cell = 2 * len(shared) >= min(map(len, cells))
    sides = [
        [Row(*cell, own[cell]) for cell in (shared if is_by_cell else sorted(own))] for own in cells
    ]
    before, after = map(task_scores, sides)
    both = sorted(before.keys() & after.keys())
    if not both:
        raise UsageError(f"{first} and {second} have no scored task in common")

    comparison = {
        **formats.COMPARISON.stamped({}),
        "first": _described(runs[0], whole[0], [before[task] for task in both]),
        "second": _described(runs[1], whole[1], [after[task] for task in both]),
        "paired_by": "task and harness" if is_by_cell else "task",
        "tasks": len(both),
        "tasks_left_out": len({row.task for rows in whole for row in rows}) - len(both),
        "change": paired_difference(before, after).to_dict(),
        "base_gap_change": _gap_change(whole, sides, space.base.name),
        "effect_changes": _effect_changes(sides, space) if is_by_cell else {},
    }
    if out is not None:
        report = _report(comparison, {task: (before[task], after[task]) for task in both})
        check_no_section_is_lost(Path(out), report.sections)
        write_json(Path(out, "comparison.json"), comparison)
        report.write(out)
    return comparison


def in_words(comparison: Comparison) -> list[str]:
    first, second, change = (comparison[key] for key in ("first", "second", "change"))
    lines = [
        f"The score goes from {points(first['score'])} to {points(second['score'])}: "
        f"{points(change['estimate'], '+')} points{interval(change)}."
    ]
    for name, term in comparison["effect_changes"].items():
        if term["significant"]:
            lines.append(
                f"The effect of {name.replace(':', ' with ')} goes from "
                f"{points(term['first'], '+')} to {points(term['second'], '+')}: "
                f"{points(term['estimate'], '+')} points{interval(term)}."
            )
    if comparison["effect_changes"] and len(lines) == 1:
        lines.append("No change in an effect survives the correction for multiple comparisons.")
    if gap := comparison["base_gap_change"]:
        lines.append(
            "The base harness's lead over the rest changes by "
            f"{points(gap['estimate'], '+')} points{interval(gap)}."
        )
    lines.append(
        f"Paired by {comparison['paired_by']}. Tasks scored in both runs: {comparison['tasks']}. "
        f"Other tasks, left out: {comparison['tasks_left_out']}."
    )
    if first["unscored"] or second["unscored"]:
        lines.append(
            f"Unscored, and left out: {first['unscored']:,} of the first run's "
            f"{first['episodes']:,} episodes, and {second['unscored']:,} of the second's "
            f"{second['episodes']:,}."
        )
    if comparison["paired_by"] == "task":
        lines.append("The runs used different harnesses, and the change includes that difference.")
    if first["sources"] != second["sources"]:
        lines.append("The runs name different task sources; tasks were matched by id.")
    if first["scripted"] or second["scripted"]:
        which = " and ".join(key for key in ("first", "second") if comparison[key]["scripted"])
        lines.append(f"Scripted, and not a model: the {which} run.")
    return lines


def _cells(rows: list[Row]) -> dict[tuple[str, str], float]:
    return means_by(((r.task, r.harness), r.score) for r in rows if r.score is not None)


def _described(run: StoredRun, rows: list[Row], scores: list[float]) -> dict[str, Any]:
    designed = [row for row in rows if not row.is_reference]
    return {
        "path": str(run.episodes),
        "model": run.manifest.model,
        "scripted": run.manifest.scripted,
        "sources": sorted({row.source for row in rows} - {""}),
        "episodes": len(designed),
        "unscored": sum(row.score is None for row in designed),
        "score": clustered_mean(scores).estimate,
    }


def _effect_changes(sides: list[list[Row]], space: Space) -> dict[str, Any]:
    """A regression is linear, so the effects on the differences are the differences of effects."""
    differences = [
        Row(old.task, old.harness, (new.score or 0) - (old.score or 0))
        for old, new in zip(*sides, strict=True)
    ]
    fits = [estimate_effects(rows, space) for rows in (*sides, differences)]
    first, second, changes = (fit.main | fit.interactions for fit in fits)
    return {
        name: {**term, "first": first[name]["estimate"], "second": second[name]["estimate"]}
        for name, term in changes.items()
    }


def _gap_change(whole: list[list[Row]], sides: list[list[Row]], base: str) -> dict[str, Any] | None:
    gaps = []
    for rows, side in zip(whole, sides, strict=True):
        at_base = task_scores([row for row in rows if row.harness == base])
        rest = task_scores([row for row in side if row.harness != base])
        gaps.append({task: at_base[task] - rest[task] for task in rest if task in at_base})
    return paired_difference(*gaps).to_dict() if gaps[0].keys() & gaps[1].keys() else None


def _report(comparison: Comparison, tasks: Mapping[str, tuple[float, float]]) -> Report:
    columns = ["model", "path", "episodes", "unscored", "score"]
    runs = [[key, *(comparison[key][name] for name in columns)] for key in ("first", "second")]
    sections = [Section("Runs", items=[Table("", ["", *columns], runs)])]
    changes = {"Score": comparison["change"]}
    p = comparison["change"]["p"]
    marked = ["Score"] if p is not None and p <= ALPHA else []
    for name, term in comparison["effect_changes"].items():
        label = f"{name} effect ({points(term['first'], '+')} → {points(term['second'], '+')})"
        if term["significant"] or ":" not in name:
            changes[label] = term
            marked += [label] * term["significant"]
    plot = {name: Estimate(t["estimate"], t["low"], t["high"]) for name, t in changes.items()}
    text = "The second run minus the first. Coloured effects survive Holm's correction."
    sections.append(Section("Changes", text, [IntervalPlot("", plot, marked)]))
    moved = sorted(tasks.items(), key=lambda item: -abs(item[1][1] - item[1][0]))[:_TASKS_SHOWN]
    rows: list[list[Any]] = [[task, old, new, new - old] for task, (old, new) in moved]
    table = Table("", ["task", "first", "second", "change"], rows)
    sections.append(Section("Tasks that moved most", items=[table]))
    return Report(title="Two runs compared", notes=in_words(comparison), sections=sections)
