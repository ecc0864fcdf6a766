"""Gives each task an anchor harness and its partners."""

from collections.abc import Iterable, Sequence
from random import Random

from harness_space.errors import UsageError, suggestion, whole_number
from harness_space.hashing import stable_hash
from harness_space.space import Harness
from orthogonal_designs.chance import draw
from orthogonal_designs.neighbours import PAIRINGS, Neighbours

_MOST_REPEATS = 10_000


class Assigner:
    """Gives each task its harnesses: a first one, called its anchor, and the anchor's partners.

    They depend only on the task's id and `seed`, so adding tasks changes nothing.

    Args:
        harnesses: The set to choose from.
        k: Harnesses for each task.
        seed: Sets the choice.
        pairing: What follows the anchor: its `nearest` neighbours, other harnesses at `random`, or
            the anchor again (`repeat`).
        deal: Tasks that get their anchors round-robin, so that all are used equally, at the price
            of depending on each other.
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
        if self.k > _MOST_REPEATS and pairing == "repeat":
            raise UsageError(f"an anchor can be repeated at most {_MOST_REPEATS:,} times, not {k}")
        if self.k > len(self.harnesses) and pairing != "repeat":
            raise UsageError(f"k={k} is more than the {len(self.harnesses)} harnesses in the set")
        self._neighbours = Neighbours([harness.levels for harness in self.harnesses])
        self._rings: dict[int, list[list[int]]] = {}
        self._dealt = self._deal(deal)

    def __call__(self, task_id: str) -> tuple[Harness, ...]:
        """The anchor, then its k - 1 partners. `Neighbours` says how ties are broken."""
        dealt = self._dealt.get(task_id)
        dealt_round, anchor = dealt or (0, self._hash(task_id) % len(self.harnesses))
        if self.pairing == "repeat" or self.k == 1:
            return (self.harnesses[anchor],) * self.k
        chosen = [anchor]
        if self.pairing == "random":
            others = draw(range(len(self.harnesses) - 1), self.k - 1, self._random(task_id, 1))
            chosen += [other + (other >= anchor) for other in others]
        else:
            for ring in self._rings_around(anchor):
                count = min(self.k - len(chosen), len(ring))
                if len(ring) == 1 or count == 0:
                    chosen += ring[:count]
                elif dealt:
                    # Tied neighbours take turns, from one round of the deal to the next.
                    chosen += [ring[(dealt_round * count + n) % len(ring)] for n in range(count)]
                else:
                    chosen += draw(ring, count, self._random(task_id, len(chosen)))
        return tuple([self.harnesses[index] for index in chosen])

    def _random(self, *keys: object) -> Random:
        return Random(self._hash(*keys))

    def _hash(self, *keys: object) -> int:
        return stable_hash("assign", self.seed, *keys)

    def _deal(self, task_ids: Iterable[str]) -> dict[str, tuple[int, int]]:
        """Each task's round and anchor."""
        tasks = sorted(set(task_ids), key=self._hash)
        if not tasks:
            return {}
        size = len(self.harnesses)
        seats = draw(range(size), size, self._random())
        return {task: (n // size, seats[n % size]) for n, task in enumerate(tasks)}

    def _rings_around(self, anchor: int) -> list[list[int]]:
        if anchor not in self._rings:
            self._rings[anchor] = self._neighbours.rings(anchor, self.k - 1)
        return self._rings[anchor]
