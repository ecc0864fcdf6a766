"""A comparison in words. It speaks of scores, since an effect also shrinks when a run collapses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from harness_gym.evaluation.comparison.figures import Comparison, Term, in_one_shape
from harness_gym.report.phrases import counted, interval, points, titled
from harness_gym.report.sections import Finding, contrast_address, episodes_address

Described = dict[str, Any]


def findings_of(comparison: Comparison) -> list[Finding]:
    """Mechanical causes, then which run is better, and then where."""
    whole = in_one_shape(comparison)
    runs, pairs = whole["runs"], whole["pairs"]
    found = [
        Finding(
            f"In {quoted(run)}, {cause['headline'][0].lower()}{cause['headline'][1:]}",
            cause["text"],
            "cause",
            episodes_address(run=run["name"], cause=cause["cause"]),
            cause["fix"],
        )
        for run in runs
        for cause in run["causes"]
    ]
    if len(runs) > 2:
        found.append(_highest(runs, pairs))
    for run, pair, details in zip(runs[1:], pairs, whole["against_first"], strict=False):
        found.append(_verdict(runs[0], run, {**pair, **_scores_of(runs[0], run)}))
        found += _where(runs[0], run, details)
    return found


def remarks_on(comparison: Comparison) -> list[str]:
    """What did not make a finding."""
    whole, said = in_one_shape(comparison), []
    first, *later = map(quoted, whole["runs"])
    for name, details in zip(later, whole["against_first"], strict=True):
        changes = details["effect_changes"].values()
        if changes and not any(term["significant"] for term in changes):
            said.append(
                f"No part of the harness clearly matters more or less to {name} than to {first}."
            )
        if gap := details["base_gap_change"]:
            said.append(
                f"The base harness's lead over the rest is {points(gap['first'])} points in "
                f"{first} and {points(gap['second'])} in {name}, a change of "
                f"{points(gap['estimate'], '+')}{interval(gap)}."
            )
    return said


def notes_on(comparison: Comparison) -> list[str]:
    """What was compared, and what could make it mislead."""
    runs = in_one_shape(comparison)["runs"]
    left_out = f" Other tasks, left out: {comparison['tasks_left_out']:,}."
    said = [
        f"Paired by {comparison['paired_by']}, on the {counted(comparison['tasks'], 'task')} that "
        f"every run scored.{left_out * bool(comparison['tasks_left_out'])}"
    ]
    if any(run["unscored"] for run in runs):
        shares = (f"{r['unscored']:,} of {r['episodes']:,} episodes in {quoted(r)}" for r in runs)
        said.append(f"Unscored, and left out: {', '.join(shares)}.")
    if comparison["paired_by"] == "task":
        said.append("The runs used different harnesses, and the change includes that difference.")
    if any(run["sources"] != runs[0]["sources"] for run in runs):
        said.append("The runs name different task sources; tasks were matched by id.")
    if scripted := [quoted(run) for run in runs if run["scripted"]]:
        said.append(f"Scripted, and not a model: {', '.join(scripted)}.")
    return said


def quoted(run: Described) -> str:
    """Names such as "before" would otherwise read as part of the sentence."""
    return f'"{run["name"]}"'


def better(first: Described, second: Described, term: Term) -> str:
    """The name of the run that is clearly ahead, if one is."""
    return (second if term["estimate"] > 0 else first)["name"] if term["significant"] else ""


def address_of(first: Described, second: Described, term: Term, under: Sequence[str] = ()) -> str:
    runs = {"run": second["name"], "against_run": first["name"]}
    return contrast_address(term["estimate"], **runs, under=under)


def _scores_of(first: Described, second: Described) -> Term:
    return {"first": first["score"], "second": second["score"]}


def _verdict(first: Described, second: Described, term: Term, under: str = "") -> Finding:
    """Its colour is that of the change in the score, and of nothing else."""
    old, new, change = quoted(first), quoted(second), term["estimate"]
    if term["significant"]:
        way = "better" if change > 0 else "worse"
        headline = f"{new} is {points(abs(change))} points {way} than {old}"
    else:
        headline = f"{new} is not clearly better or worse than {old}"
    return Finding(
        f"{headline} under {titled(under, term['title'])}" if under else headline,
        f"{old} scores {points(term['first'])} and {new} scores {points(term['second'])}, a change "
        f"of {points(change, '+')} points{interval(term)}.",
        ("gain" if change > 0 else "loss") if term["significant"] else "",
        address_of(first, second, term, [under] if under else []),
    )


def _where(first: Described, second: Described, details: Comparison) -> Iterator[Finding]:
    """Realizations under which the runs differ by more, or less, than under their base."""
    scores, changes = details["scores_under"], details["effect_changes"]
    clear = [name for name, term in changes.items() if term["significant"]]
    for name in sorted(clear, key=lambda name: -abs(changes[name]["estimate"])):
        term, labels = changes[name], name.split(":")
        moves = f"goes from {points(term['first'], '+')} to {points(term['second'], '+')}"
        if len(labels) > 1:
            both = " with ".join(titled(label, scores[label]["title"]) for label in labels)
            text = (
                f"What they do together, beyond their own effects, {moves} from {quoted(first)} "
                f"to {quoted(second)}. That alone does not say which run is better."
            )
            yield Finding(
                f"The runs differ on {both}", text, "", address_of(first, second, term, labels)
            )
            continue
        own, base = scores[name], scores[name]["base"]
        found, usual = _verdict(first, second, own, name), scores[base]
        text = (
            f"{found.text} Under {titled(base, usual['title'])} they score "
            f"{points(usual['first'])} and {points(usual['second'])}. The effect of {name} {moves}"
        )
        is_hollow = term["estimate"] > 0 and usual["estimate"] < 0 and own["estimate"] <= 0
        reason = f", but only because the score under {base} fell" * is_hollow
        yield replace(found, text=f"{text}{reason}.")
    for name, term in scores.items():
        if term["base"] is None and term["significant"]:
            yield _verdict(first, second, term, name)


def _highest(runs: list[Described], pairs: list[Term]) -> Finding:
    order = sorted(range(len(runs)), key=lambda at: -runs[at]["score"])
    best, clear = order[0], [{p["first"], p["second"]} for p in pairs if p["significant"]]
    close = [quoted(runs[at]) for at in order[1:] if {best, at} not in clear]
    ranking = ", ".join(f"{quoted(runs[at])} {points(runs[at]['score'])}" for at in order)
    lead = f"not clearly ahead of {', '.join(close)}" if close else "clearly ahead of every other"
    return Finding(
        f"{quoted(runs[best])} scores highest, and is {lead}",
        f"In points: {ranking}.",
        address=episodes_address(run=runs[best]["name"]),
    )
