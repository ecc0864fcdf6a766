"""Gathers every measure of a design into plain data."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

import orthogonal_designs as designs
from harness_space import Harness
from orthogonal_designs.checks import Design

Figures = dict[str, Any]
# Each component's key, and the labels of its realizations.
Labels = dict[str, list[str]]

FORMAT = "harness-gym/design/1"


def set_figures(title: str, harnesses: Sequence[Harness], k: int, pairing: str) -> Figures:
    labels = {c.key: [r.label for r in c.realizations] for c in harnesses[0].space.components}
    return _figures(title, np.array([harness.levels for harness in harnesses]), labels, k, pairing)


def array_figures(
    title: str, design: Design, levels: Sequence[int], k: int, pairing: str
) -> Figures:
    """For a bare array, whose factors are called A, B and so on."""
    keys = [chr(65 + n % 26) * (1 + n // 26) for n in range(len(levels))]
    labels = {
        key: [f"{key}{n}" for n in range(size)] for key, size in zip(keys, levels, strict=True)
    }
    return _figures(title, design, labels, k, pairing)


def _figures(title: str, design: Design, labels: Labels, k: int, pairing: str) -> Figures:
    keys, levels = list(labels), [len(each) for each in labels.values()]
    shares = designs.differing_shares(design, k, pairing)
    return {
        "format": FORMAT,
        "title": title,
        "components": labels,
        "harnesses": [
            "".join(labels[key][level] for key, level in zip(keys, run, strict=True))
            for run in design.tolist()
        ],
        "array": design.tolist(),
        "strength": designs.strength_of(design, levels),
        "imbalance": asdict(designs.imbalance(design, levels)),
        "level_counts": {
            key: np.bincount(column, minlength=len(labels[key])).tolist()
            for key, column in zip(keys, design.T, strict=True)
        },
        "pair_counts": {
            f"{keys[i]},{keys[j]}": table.tolist()
            for (i, j), table in designs.pair_counts(design, levels).items()
        },
        "distance_distribution": _plain(designs.distance_distribution(design)),
        "word_length_pattern": _plain(designs.word_length_pattern(design, levels)),
        "k": k,
        "pairing": pairing,
        "exposure": _plain(designs.exposure(design, k, pairing)),
        "differing_shares": dict(zip(keys, _plain(shares), strict=True)),
        "mean_distance": round(float(shares.sum()), 12),
    }


def caption(figures: Figures) -> str:
    runs = len(figures["array"])
    return f"{figures['title']}: {runs} run{'s' * (runs != 1)}, strength {figures['strength']}"


def _plain(values: Any) -> list[float]:
    return [round(float(value), 12) for value in values]
