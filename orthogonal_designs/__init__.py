"""Orthogonal arrays, their balance, and Hamming neighbours. Depends on NumPy alone."""

from orthogonal_designs.arrays import orthogonal_array
from orthogonal_designs.checks import DesignError
from orthogonal_designs.measures import (
    Imbalance,
    distance_distribution,
    hamming_distances,
    imbalance,
    pair_counts,
    strength_of,
    word_length_pattern,
)
from orthogonal_designs.nearly import nearly_orthogonal_array
from orthogonal_designs.neighbours import differing_shares, exposure

__all__ = [
    "DesignError",
    "Imbalance",
    "differing_shares",
    "distance_distribution",
    "exposure",
    "hamming_distances",
    "imbalance",
    "nearly_orthogonal_array",
    "orthogonal_array",
    "pair_counts",
    "strength_of",
    "word_length_pattern",
]
