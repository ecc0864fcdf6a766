"""Which of the options that a randomized space draws move the score."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness_gym.report.effects import labels_in
from harness_gym.report.phrases import bounds, interval, points
from harness_gym.report.rows import Row
from harness_gym.report.sections import Figure, IntervalPlot, Section, Table, contrast_address
from harness_gym.stats import Estimate, Scale, mark_significant, within_regression
from harness_space import Space

TITLE = "Which draws matter"
# Episodes with one seed share their draws, so seeds are what an option's evidence is counted in.
_FEWEST_SEEDS = 5
_PLOTTED = 12

Term = dict[str, Any]
Mask = NDArray[np.bool_]


def draw_effects(rows: Iterable[Row], space: Space) -> list[Term]:
    """Each option against the other options of its setting, the clearest first.

    Options are drawn independently, so each has a regression of its own, within tasks and with the
    realizations held fixed. The clear ones are then held fixed too, which uncovers lesser ones.
    """
    scored = [row for row in rows if row.score is not None and not row.is_reference]
    labels = labels_in(space, (row.harness for row in scored))
    options = _options(scored)
    if not labels or not options:
        return []
    table = np.array([labels[row.harness] for row in scored])
    kinds = [column == label for column in table.T for label in np.unique(column)[1:]]
    terms = _tested(options, scored, kinds, [])
    if clear := _clearest_of_each_setting(terms):
        terms = _tested(options, scored, kinds, [(t["setting"], t["option"]) for t in clear])
    return terms


def draws_in_words(terms: Sequence[Term]) -> list[str]:
    if not terms:
        return []
    said = [
        f"When {term['setting']} is drawn as {term['option']}, the score is "
        f"{points(abs(term['estimate']))} points {'lower' if term['estimate'] < 0 else 'higher'}"
        f"{interval(term, -1 if term['estimate'] < 0 else 1)} than with its other options."
        for term in _clearest_of_each_setting(terms)
    ]
    reach = max(max(-term["low"], term["high"]) for term in terms)
    return said or [
        f"None of the {len(terms)} drawn options that were tested has an effect that survives the "
        f"correction for multiple comparisons. The intervals allow up to {points(reach)} points."
    ]


def draw_sections(summary: Mapping[str, Any]) -> list[Section]:
    terms = summary.get("draws")
    if not terms:
        return []
    named = {f"{term['setting']}: {term['option']}": term for term in terms}
    addresses = {name: contrast_address(t["estimate"], under=name) for name, t in named.items()}
    plot = IntervalPlot(
        "The clearest options, each against the others of its setting",
        {name: _estimate(term) for name, term in list(named.items())[:_PLOTTED]},
        [name for name, term in named.items() if term["significant"]],
        addresses,
    )
    table = Table(
        "Every option that was tested",
        ["Setting", "Option", "Episodes", "Effect, in points", "95% interval", "Corrected p"],
        [
            [
                *(term[key] for key in ("setting", "option", "episodes")),
                Figure(points(term["estimate"], "+"), addresses[name]),
                Figure(bounds(term)),
                term["p_holm"],
            ]
            for name, term in named.items()
        ],
    )
    return [Section(TITLE, " ".join(draws_in_words(terms)), [plot, table])]


def _options(rows: list[Row]) -> dict[tuple[str, str], tuple[Mask, Mask]]:
    """For each option with enough evidence, the rows that have it and those that might have."""
    places: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, row in enumerate(rows):
        for setting, option in row.draws.items():
            places[setting][option].append(place)
    seeds, found = np.array([str(row.seed) for row in rows]), {}
    for setting, own in sorted(places.items()):
        masks = {option: np.isin(np.arange(len(rows)), own[option]) for option in sorted(own)}
        drawn = np.logical_or.reduce(list(masks.values()))
        # Of two options, each is the other's mirror image.
        for option in list(masks)[len(masks) == 2 :]:
            sides = masks[option], drawn & ~masks[option]
            if all(len(set(seeds[side])) >= _FEWEST_SEEDS for side in sides):
                found[setting, option] = masks[option], drawn
    return found


def _tested(
    options: Mapping[tuple[str, str], tuple[Mask, Mask]],
    rows: list[Row],
    kinds: list[Mask],
    held: list[tuple[str, str]],
) -> list[Term]:
    scores, tasks = np.array([row.score for row in rows]), [row.task for row in rows]
    scale = Scale.of(row.score for row in rows).of_differences
    terms: list[Term] = []
    for (setting, option), own in options.items():
        others = [mask for key in held if key[0] != setting for mask in options[key]]
        found = within_regression(np.column_stack([*own, *kinds, *others]), scores, tasks)[0]
        if found is not None and found.p is not None:
            named = {"setting": setting, "option": option, "episodes": int(own[0].sum())}
            terms.append({**named, **scale.bounded(found).to_dict()})
    mark_significant(terms)
    return sorted(terms, key=lambda term: (term["p"], -abs(term["estimate"])))


def _clearest_of_each_setting(terms: Iterable[Term]) -> list[Term]:
    """One bad option makes all the others look good, and that is no second finding."""
    clearest: dict[str, Term] = {}
    for term in terms:
        if term["significant"]:
            clearest.setdefault(term["setting"], term)
    return list(clearest.values())


def _estimate(term: Term) -> Estimate:
    return Estimate(term["estimate"], term["low"], term["high"], term["p"])
