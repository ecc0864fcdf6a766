"""Gives each task an anchor harness and its partners."""

from collections.abc import Iterable, Sequence
from random import Random
from typing import TypeVar

from harness_space.errors import UsageError, suggestion, whole_number
from harness_space.noise import stable_hash
from harness_space.space import Harness

PAIRINGS = ("nearest", "random", "repeat")

Item = TypeVar("Item")


class Assigner:
    """A task's harnesses depend only on its id and `seed`, so adding tasks changes nothing.

    `pairing` says what follows the anchor: its `nearest` neighbours, other harnesses at `random`,
    or the anchor again (`repeat`). The tasks in `deal` get their anchors like dealt cards, evenly,
    at the price of depending on each other.
    """

    def __init__(
        self,
        harnesses: Sequence[Harness],
        k: int = 2,
        seed: int = 0,
        pairing: str = "nearest",
        deal: Iterable[str] = (),
    ) -> None:
        self.harnesses = tuple(harnesses)
        self.k = whole_number("k", k, 1)
        self.seed = whole_number("assignment_seed", seed, 0)
        self.pairing = pairing
        if pairing not in PAIRINGS:
            raise UsageError(f"there is no pairing {pairing!r}. {suggestion(pairing, PAIRINGS)}")
        if not self.harnesses:
            raise UsageError("there are no harnesses to assign; give at least one")
        if self.k > len(self.harnesses) and pairing != "repeat":
            raise UsageError(f"k={k} is more than the {len(self.harnesses)} harnesses in the set")
        self._rings: dict[int, list[list[Harness]]] = {}
        self._dealt = self._deal(deal)

    def __call__(self, task_id: str) -> tuple[Harness, ...]:
        """The anchor, then its k - 1 partners. Ties in distance are broken at random."""
        dealt = self._dealt.get(task_id)
        luck, anchor = dealt or divmod(self._hash(task_id), len(self.harnesses))
        chosen = [self.harnesses[anchor]]
        if self.pairing == "repeat" or self.k == 1:
            return tuple(chosen * self.k)
        for ring in self._rings_around(anchor):
            count = min(self.k - len(chosen), len(ring))
            if len(ring) == 1:
                chosen += ring
            elif dealt and self.pairing == "nearest":
                # Here `luck` is the round of the deal, so tied neighbours take turns.
                chosen += [ring[(luck * count + n) % len(ring)] for n in range(count)]
            else:
                chosen += draw(ring, count, self._hash(task_id, len(chosen)))
            if len(chosen) == self.k:
                break
        return tuple(chosen)

    def _hash(self, *keys: object) -> int:
        return stable_hash("assign", self.seed, *keys)

    def _deal(self, task_ids: Iterable[str]) -> dict[str, tuple[int, int]]:
        """Each task's round and anchor."""
        tasks = sorted(set(task_ids), key=self._hash)
        if not tasks:
            return {}
        size = len(self.harnesses)
        seats = draw(range(size), size, self._hash())
        return {task: (n // size, seats[n % size]) for n, task in enumerate(tasks)}

    def _rings_around(self, anchor: int) -> list[list[Harness]]:
        """The other harnesses, in groups of equally good partners, the best group first."""
        if anchor not in self._rings:
            own = self.harnesses[anchor].levels
            rings: list[list[Harness]] = [[] for _ in range(len(own) + 1)]
            for index, other in enumerate(self.harnesses):
                if index != anchor:
                    distance = sum(a != b for a, b in zip(own, other.levels, strict=True))
                    rings[distance if self.pairing == "nearest" else 0].append(other)
            self._rings[anchor] = [ring for ring in rings if ring]
        return self._rings[anchor]


def draw(items: Sequence[Item], count: int, seed: int) -> list[Item]:
    """`count` different items. Unlike `Random.sample`, it is the same in every Python version."""
    uniform = Random(seed).random
    moved: dict[int, int] = {}
    drawn = []
    for place in range(count):
        pick = place + int(uniform() * (len(items) - place))
        drawn.append(items[moved.get(pick, pick)])
        moved[pick] = moved.get(place, place)
    return drawn
