"""Cuts token sequences into forward passes, in which a prefix that they share is run once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from harness_space.text import shared_length

# A sequence still needs its own copy of a shared token's key and value, which are about an eighth
# of what a layer keeps for a token.
_COPIES_A_TOKEN = 8


@dataclass
class Layout:
    """A pass's tokens. `paths` has, for each sequence, its tokens' places in the joined `rows`.

    If prefixes are shared there is one row, which holds a tree. `branches` then cuts that row into
    runs, and gives for each its length and the path that ends with it.
    """

    rows: list[list[int]]
    paths: list[list[int]]
    branches: list[tuple[int, list[int]]] = field(default_factory=list)


def as_rows(sequences: Sequence[list[int]], pad_id: int, multiple_of: int | None) -> Layout:
    """Padding only follows a row, where causal attention cannot see it.

    So no mask is needed, which for a segment of 40,000 tokens would take gigabytes.
    """
    width = _padded(max(map(len, sequences)), multiple_of)
    return Layout(
        [each + [pad_id] * (width - len(each)) for each in sequences],
        [list(range(n * width, n * width + len(each))) for n, each in enumerate(sequences)],
    )


def as_tree(sequences: Sequence[list[int]], pad_id: int, multiple_of: int | None) -> Layout:
    """Each sequence adds what it does not share with the one before it, so sort them first."""
    row: list[int] = []
    layout = Layout([row], [])

    def grow(path: list[int], tokens: list[int]) -> list[int]:
        path = [*path, *range(len(row), len(row) + len(tokens))]
        if tokens:
            row.extend(tokens)
            layout.branches.append((len(tokens), path))
        return path

    path: list[int] = []
    for before, sequence in pairwise([[], *sequences]):
        shared = shared_length(before, sequence)
        layout.paths.append(path := grow(path[:shared], sequence[shared:]))
    grow([], [pad_id] * (_padded(len(row), multiple_of) - len(row)))
    return layout


def row_passes(
    sequences: Sequence[list[int]], most_tokens: int, multiple_of: int | None
) -> list[list[int]]:
    """The sequences' numbers, pass by pass. One that is over `most_tokens` has a pass to itself."""
    left = sorted(range(len(sequences)), key=lambda number: -len(sequences[number]))
    passes = []
    while left:
        fitting = max(most_tokens // _padded(len(sequences[left[0]]), multiple_of), 1)
        passes.append(left[:fitting])
        del left[:fitting]
    return passes


def tree_passes(
    sequences: Sequence[list[int]], most_tokens: int, multiple_of: int | None
) -> list[list[int]]:
    """As `row_passes`, in the order that `as_tree` needs."""
    passes: list[list[int]] = []
    held, before = 0, list[int]()
    for number in sorted(range(len(sequences)), key=sequences.__getitem__):
        sequence = sequences[number]
        shared = shared_length(before, sequence)
        more = len(sequence) - shared + shared // _COPIES_A_TOKEN if sequence != before else 0
        if not passes or (more and _padded(held + more, multiple_of) > most_tokens):
            passes.append([])
            held, more = 0, len(sequence)
        passes[-1].append(number)
        held, before = held + more, sequence
    return passes


def _padded(length: int, multiple_of: int | None) -> int:
    return length + -length % (multiple_of or 1)
