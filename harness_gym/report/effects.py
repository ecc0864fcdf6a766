"""What each realization, and each pair of them, does to the score."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from harness_gym.report.rows import Row
from harness_gym.stats import Scale, mark_significant, within_regression
from harness_space import Space, UsageError

Terms = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Effects:
    """Keyed as `T2` and `O2:W1`. A term that the design cannot separate is absent."""

    main: Terms
    interactions: Terms

    def significant(self) -> list[str]:
        """The terms that survive Holm's correction, the largest first."""
        terms = self.main | self.interactions
        names = [name for name, term in terms.items() if term["significant"]]
        return sorted(names, key=lambda name: -abs(terms[name]["estimate"]))


def labels_in(space: Space, harnesses: Iterable[str]) -> dict[str, list[str]]:
    """Each harness's realizations, or nothing if any of them is from outside the space."""
    try:
        return {
            name: [realization.label for realization in space.harness(name).realizations]
            for name in set(harnesses)
        }
    except UsageError:
        return {}


def estimate_effects(rows: Iterable[Row], space: Space, scale: Scale | None = None) -> Effects:
    """Main effects come from a model without interactions, so each averages over the others.

    An interaction is a difference of differences, from a model with every pair in it.
    """
    scored = [row for row in rows if row.score is not None]
    labels = labels_in(space, (row.harness for row in scored))
    if not labels:
        return Effects({}, {})
    changes = [[r.label for r in component.realizations[1:]] for component in space.components]
    table = np.array([labels[row.harness] for row in scored])
    singles = {label: table[:, at] == label for at, own in enumerate(changes) for label in own}
    pairs = {
        f"{first}:{second}": singles[first] & singles[second]
        for firsts, seconds in combinations(changes, 2)
        for first in firsts
        for second in seconds
    }
    differences = (scale or Scale.of(row.score for row in scored)).of_differences
    main = _fit(singles, scored, differences)
    with_pairs = _fit(singles | pairs, scored, differences.of_differences)
    interactions = {name: term for name, term in with_pairs.items() if name in pairs}
    mark_significant([*main.values(), *interactions.values()])
    return Effects(main, interactions)


def _fit(columns: dict[str, Any], scored: list[Row], scale: Scale) -> Terms:
    if not columns:
        return {}
    found = within_regression(
        np.column_stack(list(columns.values())),
        np.array([row.score for row in scored]),
        [row.task for row in scored],
    )
    return {
        name: scale.bounded(estimate).to_dict()
        for name, estimate in zip(columns, found, strict=True)
        if estimate is not None
    }
