"""Orthogonal arrays, their balance, and Hamming neighbours. Depends on NumPy alone."""

from orthogonal_designs.arrays import orthogonal_array
from orthogonal_designs.measures import hamming_distances, strength_of

__all__ = ["hamming_distances", "orthogonal_array", "strength_of"]
