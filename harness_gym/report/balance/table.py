"""A design's figures as text."""

from collections.abc import Sequence

import numpy as np

from harness_gym.report.balance.figures import Figures, caption
from harness_gym.report.sections import Figure, Table
from harness_gym.report.text import aligned


def balance_text(figures: Figures) -> str:
    sections = [_headline(figures), _harnesses(figures), _components(figures), _by_size(figures)]
    return "\n\n".join(sections)


def _headline(figures: Figures) -> str:
    gaps = figures["imbalance"]
    verdict = "Every pair of realizations appears equally often."
    if gaps["aliasing"]:
        verdict = (
            f"Not orthogonal: counts differ by up to {gaps['level_gap']} within a component and "
            f"{gaps['pair_gap']} within a pair of components; A1 + A2 = {gaps['aliasing']:.3g}."
        )
    return (
        f"{caption(figures)}\n{verdict}\n"
        f"With k={figures['k']} and {figures['pairing']} partners, exposure is "
        f"{_span(figures['exposure'], '.2f')} times an equal share, and a partner's mean distance "
        f"is {figures['mean_distance']:.2f}."
    )


def _harnesses(figures: Figures) -> str:
    rows = zip(figures["harnesses"], figures["array"], figures["exposure"], strict=True)
    return _aligned(
        [["harness", *figures["components"], "exposure"]]
        + [[name, *map(str, run), f"{exposure:.2f}"] for name, run, exposure in rows]
    )


def _components(figures: Figures) -> str:
    keys, pairs = list(figures["components"]), figures["pair_counts"]
    rows = [["component", "counts", "partners differ", *(f"pairs with {key}" for key in keys)]]
    for key in keys:
        tables = (pairs.get(f"{key},{other}") or pairs.get(f"{other},{key}") for other in keys)
        rows.append(
            [
                key,
                " ".join(map(str, figures["level_counts"][key])),
                f"{figures['differing_shares'][key]:.0%}",
                *(_span(table, "d") if table else "" for table in tables),
            ]
        )
    return _aligned(rows)


def _by_size(figures: Figures) -> str:
    distances, words = figures["distance_distribution"], figures["word_length_pattern"]
    return _aligned(
        [
            ["j", *map(str, range(len(words)))],
            ["runs at distance j", *(f"{value:.4g}" for value in distances)],
            ["word-length pattern Aj", *(f"{value:.4g}" for value in words)],
        ]
    )


def _span(values: Sequence[float], style: str) -> str:
    low, high = format(np.min(values), style), format(np.max(values), style)
    return low if low == high else f"{low}-{high}"


def _aligned(rows: list[list[str]]) -> str:
    return aligned(Table("", rows[0], [[name, *map(Figure, rest)] for name, *rest in rows[1:]]))
