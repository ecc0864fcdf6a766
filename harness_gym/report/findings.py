"""Puts the figures into plain words."""

from collections import Counter
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from harness_gym.report.behaviour import COUNTS, spelt_out
from harness_gym.report.causes import CAUSES, NOT_THE_MODELS
from harness_gym.report.effects import Effects
from harness_gym.report.phrases import counted, interval, points, titled
from harness_gym.report.rows import Row
from harness_space import Space
from harness_space.space import Component

# A behaviour is worth a mention when it rises by this much an episode, and at least doubles.
_NOTABLE_RISE = 0.1
_UNEVEN_SHARE = 0.1


def findings_of(
    effects: Effects, space: Space, by_realization: Mapping[str, list[Row]]
) -> list[dict[str, Any]]:
    """`where` and `against` are the realizations that pick the episodes on each side."""
    owners = {r.label: component for component in space.components for r in component.realizations}
    found, names = [], effects.significant()
    for name in names:
        where = name.split(":")
        against = [owners[label].realizations[0].label for label in where]
        if name in effects.main:
            headline, text = _main(name, effects.main[name], owners[name])
            partners = [
                _titled(other, owners[other])
                for pair in names
                if name in pair.split(":")
                for other in pair.split(":")
                if other != name
            ]
            if partners:
                text += f" That is an average, and it depends on {' and '.join(partners)}."
            sides = by_realization[name], by_realization.get(against[0], [])
            text = _outside_cause(*sides, effects.main[name]["estimate"]) + text + _symptom(*sides)
        else:
            headline, text = _interaction(where, effects.interactions[name], owners)
        found.append(
            {"term": name, "headline": headline, "text": text, "where": where, "against": against}
        )
    return found


def without_findings(summary: Mapping[str, Any]) -> str:
    """Why there is nothing to report, and how much that rules out."""
    if summary["score"] is None and not summary["score_withheld"]:
        return "No episode was scored, so there is nothing to report."
    if summary["score"] == 0 and summary["causes"]:
        return "The score is zero, so nothing can be said about the harness until that is mended."
    if summary["score"] == 0:
        return "The score is zero, which says nothing about the harness. Try easier tasks."
    if not summary["realizations"]:
        return "These harnesses are not composed from the space, so no part can be singled out."
    if not summary["effects"]:
        return (
            "These episodes cannot separate any realization from its base. "
            "The default design, or the training set, separates them all."
        )
    bounded = [term for term in summary["effects"].values() if term["low"] is not None]
    if not bounded:
        return "There are too few tasks or episodes for an interval, so nothing was tested."
    reach = max(max(-term["low"], term["high"]) for term in bounded)
    return (
        "No part of the harness has an effect that survives the correction for multiple "
        f"comparisons. The intervals still allow effects of up to {points(reach)} points."
    )


def cautions(summary: Mapping[str, Any]) -> list[str]:
    """What could make the findings mislead."""
    said = [summary["score_withheld"]] if summary["score_withheld"] else []
    if summary["findings"] and _is_confounded(summary):
        said.append(
            "With a fixed set of harnesses, an interaction between two parts can pass for the "
            "effect of a third. The default design avoids that."
        )
    if summary["findings"] and summary["tasks"] == 2:
        said.append("Two tasks can agree by chance. Play more before you trust a finding.")
    shares = {
        label: group["unscored"] / group["episodes"]
        for label, group in summary["realizations"].items()
    }
    if shares and max(shares.values()) - min(shares.values()) > _UNEVEN_SHARE:
        worst = max(shares, key=shares.__getitem__)
        said.append(
            f"Unscored episodes are uneven: {shares[worst]:.0%} under "
            f"{titled(worst, summary['realizations'][worst]['title'])}, against "
            f"{summary['unscored'] / summary['episodes']:.0%} overall. Leaving them out may bias "
            "the effects. Run the evaluation again to retry them."
        )
    return said


def _is_confounded(summary: Mapping[str, Any]) -> bool:
    """A fixed set's harnesses recur over tasks, even where a budget leaves some pairs out."""
    is_fixed = fmean(group["tasks"] for group in summary["harnesses"].values()) >= 2
    return is_fixed and len(summary["effects"]) > 2 and not summary["interactions"]


def gap_in_words(summary: Mapping[str, Any]) -> str:
    gap = summary["base_gap"]
    some = f"On the {counted(gap['tasks'], 'task')} scored under both, the"
    return (
        f"{some if gap['tasks'] < summary['tasks'] else 'The'} base harness scores "
        f"{points(gap['base'])} and the others {points(gap['rest'])}, "
        f"a gap of {points(gap['estimate'])} points{interval(gap)}."
    )


def _main(label: str, term: Mapping[str, Any], component: Component) -> tuple[str, str]:
    sign = -1 if term["estimate"] < 0 else 1
    size = points(abs(term["estimate"]))
    base = _titled(component.realizations[0].label, component)
    return (
        f"{'Loses' if sign < 0 else 'Gains'} {size} points under {_titled(label, component)}",
        f"Against the base {component.title}, {base}, the score "
        f"{'falls' if sign < 0 else 'rises'} by {size}{interval(term, sign)}.",
    )


def _interaction(
    labels: list[str], term: Mapping[str, Any], owners: Mapping[str, Component]
) -> tuple[str, str]:
    sign = -1 if term["estimate"] < 0 else 1
    size = points(abs(term["estimate"]))
    first, second = (_titled(label, owners[label]) for label in labels)
    return (
        f"{'Loses' if sign < 0 else 'Gains'} {size} points when {' meets '.join(labels)}",
        f"Together, {first} and {second} score {size} points {'less' if sign < 0 else 'more'} "
        f"than each one alone would predict{interval(term, sign)}.",
    )


def _outside_cause(changed: list[Row], base: list[Row], effect: float) -> str:
    """A cause that is not the model's, if the worse side has enough more for half the effect."""
    worse, better = (changed, base) if effect < 0 else (base, changed)
    here, there = (Counter(row.cause for row in rows) for rows in (worse, better))
    for name in NOT_THE_MODELS:
        if better and here[name] / len(worse) - there[name] / len(better) >= abs(effect) / 2:
            return f"{CAUSES[name].headline}, which may explain this. "
    return ""


def _symptom(changed: list[Row], base: list[Row]) -> str:
    """The count that rises most. It describes the episodes, and is not a test."""
    changed, base = ([row for row in rows if row.score is not None] for rows in (changed, base))
    if not base:
        return ""
    rates = {
        name: [fmean([row.counts.get(name, 0) for row in rows]) for rows in (changed, base)]
        for name in COUNTS
    }
    name, (after, before) = max(rates.items(), key=lambda item: item[1][0] - item[1][1])
    if after - before < _NOTABLE_RISE or after < 2 * before:
        return ""
    return f" {spelt_out(name).capitalize()} rise from {before:.2f} to {after:.2f} an episode."


def _titled(label: str, component: Component) -> str:
    return titled(label, next(r.title for r in component.realizations if r.label == label))
