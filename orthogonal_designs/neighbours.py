"""What follows when a uniformly drawn anchor run is joined by k - 1 partners.

Among equally near runs, those with no nearer neighbour of their own come first: the others are
already someone's partner. Remaining ties are broken at random. The figures are exact expectations
over the anchor and those ties, not samples.
"""

import numpy as np
from numpy.typing import ArrayLike

from orthogonal_designs.checks import Design, DesignError, checked_count, checked_design
from orthogonal_designs.measures import Figures, hamming_distances

PAIRINGS = ("nearest", "random", "repeat")


class Neighbours:
    """Finds partners one anchor at a time, so a large design needs no table of all distances."""

    def __init__(self, design: ArrayLike) -> None:
        self._columns = np.ascontiguousarray(checked_design(design)[0].T)
        self._nearest: dict[int, int] = {}

    def rings(self, anchor: int, count: int) -> list[list[int]]:
        """Groups of tied runs, the best group first, until they hold `count` runs."""
        distances = self._distances(anchor)
        near = np.flatnonzero(distances <= np.partition(distances, count - 1)[count - 1])
        for run in near.tolist():
            if run not in self._nearest:
                self._nearest[run] = int(self._distances(run).min())
        ranks = _ranks(distances[near], np.array([self._nearest[run] for run in near.tolist()]))
        return [near[ranks == rank].tolist() for rank in sorted(set(ranks.tolist()))]

    def _distances(self, run: int) -> Design:
        distances: Design = (self._columns != self._columns[:, run, None]).sum(axis=0)
        distances[run] = len(self._columns) + 1
        return distances


def exposure(design: ArrayLike, k: int = 2, pairing: str = "nearest") -> Figures:
    """How evenly the runs are used, when each is the anchor of equally many groups.

    Args:
        design: A row for each run and a column for each factor, with levels counted from 0.
        k: The size of a group: a first run, called its anchor, and `k - 1` partners.
        pairing: How partners are chosen: `"nearest"`, `"random"` or `"repeat"`.

    Returns:
        How often each run is used, as a multiple of an equal share.
    """
    return np.asarray((1 + _partners(design, k, pairing).sum(axis=0)) / k)


def differing_shares(design: ArrayLike, k: int = 2, pairing: str = "nearest") -> Figures:
    """How often each factor differs between a run and the partners that it is given.

    Args:
        design: A row for each run and a column for each factor, with levels counted from 0.
        k: The size of a group: a first run, called its anchor, and `k - 1` partners.
        pairing: How partners are chosen: `"nearest"`, `"random"` or `"repeat"`.

    Returns:
        For each factor, the share of anchor-partner pairs that differ in it. The shares add up to
        the mean distance between an anchor and a partner. With k=1 they are 0.
    """
    rows, _ = checked_design(design)
    partners = _partners(rows, k, pairing)
    differing = [partners[column[:, None] != column].sum() for column in rows.T]
    return np.array(differing, np.float64) / float(len(rows) * max(k - 1, 1))


def _partners(design: ArrayLike, k: int, pairing: str) -> Figures:
    """How many times each run (column) is expected among each anchor's (row) partners."""
    distances, k = hamming_distances(design), checked_count("k", k)
    runs = len(distances)
    if pairing not in PAIRINGS:
        raise DesignError(f"pairing must be one of {', '.join(PAIRINGS)}, not {pairing!r}")
    if pairing == "repeat" or k == 1:
        return np.eye(runs) * (k - 1)
    if k > runs:
        raise DesignError(f"k={k} is more than the design's {runs} runs")
    if pairing == "random":
        distances[:] = 0
    np.fill_diagonal(distances, distances.max() + 1)
    ranks = _ranks(distances, distances.min(axis=0))
    last = np.partition(ranks, k - 2, axis=1)[:, k - 2, None]
    sure, tied = ranks < last, ranks == last
    places_left = k - 1 - sure.sum(axis=1, keepdims=True)
    return np.asarray(sure + tied * places_left / tied.sum(axis=1, keepdims=True))


def _ranks(distances: Design, own_nearest: Design) -> Design:
    return 2 * distances + (distances > own_nearest)
