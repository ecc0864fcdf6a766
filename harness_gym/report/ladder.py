"""The ladder: one model's score under harnesses that are less and less like those of training."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from harness_gym.report.addresses import episodes_address
from harness_gym.report.causes import causes_in_words, common_causes
from harness_gym.report.findings import bounds, interval, points
from harness_gym.report.rows import Row, task_scores
from harness_gym.report.scale import Scale
from harness_gym.report.sections import Cell, Figure, Finding, IntervalPlot, Section, Table
from harness_gym.rollouts.giving_up import why_no_score
from harness_gym.stats import Estimate, clustered_mean, paired_difference
from harness_gym.stats.means import means_by

BASE, HELD_OUT, UNSEEN = "the base harness", "the paper's held-out set", "unseen draws"

_ADDRESSES = {
    BASE: f"heldout/report.html{episodes_address(under='S0T0O0C0W0')}",
    HELD_OUT: "heldout/report.html",
    UNSEEN: "unseen/report.html",
}
_KEY = (
    "The held-out set has new combinations of the words and styles that training uses. Unseen "
    "draws have words and styles that training never uses."
)

Ladder = dict[str, Any]


def ladder_figures(rungs: Mapping[str, list[Row]]) -> Ladder:
    """`rungs` has the episodes of `BASE`, `HELD_OUT` and `UNSEEN`, and then any program's."""
    base = task_scores(rungs[BASE])
    scale = Scale.of(row.score for rows in rungs.values() for row in rows)
    figures = {name: _rung(name, rows, base, scale) for name, rows in rungs.items()}
    has_scores = None not in (figures[HELD_OUT]["score"], figures[UNSEEN]["score"])
    return {
        "rungs": list(figures.values()),
        "memorised": _drop(rungs[HELD_OUT], rungs[UNSEEN], scale) if has_scores else None,
        "causes": common_causes(row.cause for row in rungs[HELD_OUT] if row.score is not None),
    }


def memorised_in_words(ladder: Ladder) -> str:
    drop = ladder["memorised"]
    if drop is None:
        return "Too few episodes were scored on both rungs to say what the model has memorised."
    if drop["held_out"] == drop["unseen"] == 0:
        return "The score is zero on both rungs, which says nothing about memorising."
    said = (
        f"From {HELD_OUT} to {UNSEEN} the score goes from {points(drop['held_out'])} to "
        f"{points(drop['unseen'])}, a drop of {points(drop['estimate'])} points{interval(drop)}. "
    )
    if drop["low"] is None:
        return said + "One task gives no interval, so play more before you call that memorising."
    if drop["low"] > 0:
        return said + (
            "The two differ only in words and style, so if the model was trained under the "
            "paper's harnesses, that drop is what it has memorised."
        )
    if drop["high"] <= 0:
        return said + "Nothing suggests that the model has memorised the paper's harnesses."
    return said + (
        f"That may be noise: what the model has memorised is worth {points(drop['high'])} points "
        "at most."
    )


def ladder_lines(ladder: Ladder) -> list[str]:
    lines = [*causes_in_words(ladder.get("causes", ())), "The ladder, in points out of 100:"]
    width = max(len(rung["name"]) for rung in ladder["rungs"])
    for rung in ladder["rungs"]:
        score = rung["score"]
        shown = "no score" if score is None else f"{points(score['estimate']):>5}{interval(score)}"
        unscored = f"; {rung['unscored']:,} of {rung['episodes']:,} episodes unscored"
        lines.append(f"  {rung['name']:{width}}  {shown}{unscored * bool(rung['unscored'])}")
    return [*lines, memorised_in_words(ladder)]


def ladder_section(ladder: Ladder, has_links: bool = True) -> Section:
    """With `has_links`, the page is beside the folders that hold the rungs' own reports."""
    rungs, addresses = ladder["rungs"], _ADDRESSES if has_links else {}
    rows: list[list[Cell]] = []
    for rung in rungs:
        score, address = rung["score"], addresses.get(rung["name"], "")
        figure = score and Figure(points(score["estimate"]), address)
        counts = [rung[key] for key in ("tasks", "episodes", "unscored")]
        rows.append([rung["name"], figure, score and Figure(bounds(score)), *counts])
    columns = ["Played under", "Score", "95% interval", "Tasks", "Episodes", "Unscored"]
    causes = [
        Finding(each["headline"], each["text"], "cause", addresses.get(HELD_OUT, ""), each["fix"])
        for each in ladder.get("causes", ())
    ]
    words = Finding("What the model has memorised", memorised_in_words(ladder))
    changes = {r["name"]: Estimate(**r["from_base"]) for r in rungs[1:] if r["from_base"]}
    title = "The change from the base harness, on the tasks that both played"
    plots = [IntervalPlot(title, changes, addresses=addresses)] if changes else []
    table = Table("Scores, out of 100", columns, rows)
    return Section("The ladder", _KEY, [*causes, words, table, *plots])


def _rung(name: str, rows: list[Row], base: Mapping[str, float], scale: Scale) -> dict[str, Any]:
    scores, unscored = task_scores(rows), sum(row.score is None for row in rows)
    has_score = bool(scores) and not why_no_score(len(rows), unscored)
    is_paired = has_score and not scores.keys().isdisjoint(base)
    return {
        "name": name,
        "episodes": len(rows),
        "unscored": unscored,
        "tasks": len(scores),
        "score": scale.bounded(clustered_mean(scores.values())).to_dict() if has_score else None,
        "from_base": _change(base, scores, scale) if is_paired else None,
    }


def _drop(held_out: list[Row], unseen: list[Row], scale: Scale) -> dict[str, Any] | None:
    """Paired by task and by harness name, so that unscored episodes cannot tilt it."""
    before, after = (
        means_by(((row.task, row.harness), row.score) for row in rows if row.score is not None)
        for rows in (held_out, unseen)
    )
    cells = sorted(before.keys() & after.keys())
    if not cells:
        return None
    first, second = (means_by((cell[0], side[cell]) for cell in cells) for side in (before, after))
    return {
        **_change(second, first, scale),
        "held_out": fmean(first.values()),
        "unseen": fmean(second.values()),
        "tasks": len(first),
    }


def _change(
    before: Mapping[str, float], after: Mapping[str, float], scale: Scale
) -> dict[str, Any]:
    return scale.of_differences.bounded(paired_difference(before, after)).to_dict()
