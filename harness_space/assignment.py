"""Gives each task an anchor harness and the harnesses nearest to it."""

from collections.abc import Sequence
from random import Random

from harness_space.errors import UsageError, whole_number
from harness_space.noise import stable_hash
from harness_space.space import Harness


class Assigner:
    """A task's harnesses depend only on its id and `seed`, so adding tasks changes nothing."""

    def __init__(self, harnesses: Sequence[Harness], k: int = 2, seed: int = 0) -> None:
        self.harnesses = tuple(harnesses)
        self.k = whole_number("k", k, 1)
        self.seed = whole_number("assignment_seed", seed, 0)
        if self.k > len(self.harnesses):
            raise UsageError(f"k={k} is more than the {len(self.harnesses)} harnesses in the set")
        self._rings: dict[Harness, list[list[Harness]]] = {}

    def __call__(self, task_id: str) -> tuple[Harness, ...]:
        """The anchor, then its k - 1 nearest neighbours, with ties broken at random."""
        tie_seed, index = divmod(stable_hash("assign", self.seed, task_id), len(self.harnesses))
        chosen = [self.harnesses[index]]
        for ring in self._rings_around(chosen[0]):
            if len(chosen) >= self.k:
                break
            if len(ring) > 1:
                draw = Random(tie_seed + len(chosen)).random
                ring = sorted(ring, key=lambda _: draw())
            chosen += ring
        return tuple(chosen[: self.k])

    def _rings_around(self, anchor: Harness) -> list[list[Harness]]:
        """The other harnesses, grouped by their distance from the anchor, nearest first."""
        if anchor not in self._rings:
            rings: list[list[Harness]] = [[] for _ in range(len(anchor.levels) + 1)]
            for other in self.harnesses:
                distance = sum(a != b for a, b in zip(anchor.levels, other.levels, strict=True))
                rings[distance].append(other)
            self._rings[anchor] = [ring for ring in rings[1:] if ring]
        return self._rings[anchor]
