"""Seeded draws that are the same in every version of Python and NumPy."""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

Item = TypeVar("Item")


def draw(items: Sequence[Item], count: int, random: Random) -> list[Item]:
    """`count` different items. It uses only `random()`, whose sequence Python promises to keep."""
    moved: dict[int, int] = {}
    drawn = []
    for place in range(count):
        pick = place + int(random.random() * (len(items) - place))
        drawn.append(items[moved.get(pick, pick)])
        moved[pick] = moved.get(place, place)
    return drawn
