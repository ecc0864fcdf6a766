"""The figures of a set of episodes, as `summary.json` holds them."""

from collections import Counter, defaultdict
from statistics import fmean
from typing import Any

from harness_gym.report.behaviour import COUNTS, JUDGED
from harness_gym.report.causes import common_causes
from harness_gym.report.effects import estimate_effects, labels_in
from harness_gym.report.findings import findings_of
from harness_gym.report.phrases import by_name, harness_title, realization_titles
from harness_gym.report.rows import Row, task_scores
from harness_gym.rollouts.diagnostics import MISHAPS
from harness_gym.rollouts.failure_limit import why_no_score
from harness_gym.stats import Scale, clustered_mean, paired_comparison
from harness_space import Space

_ERRORS_KEPT = 8
_GRADES = Scale(0.2, 1.0)

Summary = dict[str, Any]


def summarize(every_row: list[Row], space: Space) -> Summary:
    """Reference episodes would tilt a balanced design.

    So only the base harness's own score, its gap and the tokens use them.
    """
    rows = [row for row in every_row if not row.is_reference]
    scored = [row for row in rows if row.score is not None]
    labels = labels_in(space, (row.harness for row in rows))
    scale = Scale.of(row.score for row in every_row)
    effects = estimate_effects(rows if labels else [], space, scale)
    designed, by_realization = {row.harness for row in rows}, defaultdict(list)
    for row in rows:
        for label in labels.get(row.harness, ()):
            by_realization[label].append(row)
    has_counts = are_counted(rows, space)
    withheld = why_no_score(len(rows), len(rows) - len(scored)) if scored else ""
    return {
        **_scores(rows, scale),
        **dict.fromkeys(("score", "score_low", "score_high") if withheld else ()),
        "score_withheld": withheld,
        "causes": common_causes(row.cause for row in scored),
        "effects": effects.main,
        "interactions": effects.interactions,
        "findings": findings_of(effects, space, by_realization),
        "base_gap": _base_gap(every_row, space.base.name, scale),
        "end_reasons": dict(Counter(row.end_reason for row in rows).most_common()),
        "mishaps": {name: sum(row.counts.get(name, 0) for row in rows) for name in MISHAPS},
        "errors": dict(Counter(r.error for r in rows if r.score is None).most_common(_ERRORS_KEPT)),
        "error_origins": dict(
            Counter(r.error_origin for r in rows if r.error_origin).most_common()
        ),
        "extra_episodes": len(every_row) - len(rows),
        "tokens": {
            "prompt": sum(row.prompt_tokens for row in every_row),
            "completion": sum(row.completion_tokens for row in every_row),
        },
        "behaviour": {
            "counts": _mean_counts(scored) if has_counts else {},
            "model_judged": _judged(scored),
        },
        "realizations": {
            label: {"title": title, **group_figures(by_realization[label], has_counts, scale)}
            for label, title in realization_titles(space).items()
            if label in by_realization
        },
        "harnesses": {
            name: own for name, own in harness_scores(every_row, space).items() if name in designed
        },
    }


def are_counted(rows: list[Row], space: Space) -> bool:
    """A black box logs no calls, and counts of zero would be untrue of it."""
    return any(row.logs_calls for row in rows) or bool(labels_in(space, (r.harness for r in rows)))


def harness_scores(every_row: list[Row], space: Space) -> dict[str, Summary]:
    """Reference episodes count in a harness's score, and are not among its `episodes`."""
    scale, by_harness = Scale.of(row.score for row in every_row), defaultdict(list)
    for row in every_row:
        by_harness[row.harness].append(row)
    found = {name: _scores(by_harness[name], scale) for name in sorted(by_harness, key=by_name)}
    for name, own in found.items():
        own["title"] = harness_title(space, name)
        if extra := [row for row in by_harness[name] if row.is_reference]:
            own["episodes"] -= len(extra)
            own["unscored"] -= sum(row.score is None for row in extra)
            own["extra_episodes"] = len(extra)
    return found


def _scores(rows: list[Row], scale: Scale) -> Summary:
    means = task_scores(rows)
    mean = clustered_mean(means.values(), scale=scale) if means else None
    return {
        "episodes": len(rows),
        "unscored": sum(row.score is None for row in rows),
        "tasks": len({row.task for row in rows}),
        "score": mean and mean.estimate,
        "score_low": mean and mean.low,
        "score_high": mean and mean.high,
    }


def group_figures(rows: list[Row], has_counts: bool, scale: Scale) -> Summary:
    scored = [row for row in rows if row.score is not None]
    judged = _judged(scored)
    return {
        **_scores(rows, scale),
        "end_reasons": dict(Counter(row.end_reason for row in rows).most_common()),
        "counts": _mean_counts(scored) if has_counts else {},
        "model_judged": {name: each["estimate"] for name, each in judged["scores"].items()}
        if judged
        else {},
    }


def _mean_counts(rows: list[Row]) -> dict[str, float]:
    if not rows:
        return {}
    return {name: fmean([row.counts.get(name, 0) for row in rows]) for name in COUNTS}


def _judged(rows: list[Row]) -> Summary | None:
    asked = [row for row in rows if row.judge]
    if not asked:
        return None
    scores = {}
    for name in JUDGED:
        if having := [row for row in asked if name in row.judged]:
            grades = [row.judged[name] for row in having]
            mean = clustered_mean(grades, [row.task for row in having], _GRADES)
            figures = {"estimate": mean.estimate, "low": mean.low, "high": mean.high}
            scores[name] = {**figures, "episodes": len(having)}
    return {
        "judge": ", ".join(sorted({row.judge for row in asked})),
        "episodes": len(asked),
        "failed": sum(not row.judged for row in asked),
        "scores": scores,
    }


def _base_gap(rows: list[Row], base: str, scale: Scale) -> Summary | None:
    """The base harness's score minus the others', paired by task."""
    at_base = task_scores([row for row in rows if row.harness == base])
    rest = task_scores([row for row in rows if row.harness != base])
    if (gap := paired_comparison(rest, at_base, scale)) is None:
        return None
    extra = [row for row in rows if row.is_reference]
    return {
        **gap.change.to_dict(),
        "harness": base,
        "base": gap.second,
        "rest": gap.first,
        "tasks": gap.tasks,
        "extra_episodes": len(extra),
        "extra_unscored": sum(row.score is None for row in extra),
    }
