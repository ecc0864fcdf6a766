"""Cuts a step's segments into micro-batches of a bounded number of tokens."""

from collections.abc import Sequence

MICRO_BATCH_TOKENS = 16_384


def padded_width(length: int, multiple_of: int | None) -> int:
    return length + -length % (multiple_of or 1)


def micro_batch_sizes(
    lengths: Sequence[Sequence[int]], most_tokens: int, multiple_of: int | None = None
) -> list[int]:
    """How many rows each micro-batch takes, if every process goes from its longest row down.

    `lengths` has each process's rows. They all get the same sizes, since they meet in every pass.
    Padding counts against `most_tokens`. A row that is over it alone is a micro-batch by itself.
    """
    ordered = [sorted(own, reverse=True) for own in lengths]
    longest = [max(rank) for rank in zip(*ordered, strict=True)]
    sizes, start = [], 0
    while start < len(longest):
        fitting = most_tokens // padded_width(longest[start], multiple_of)
        sizes.append(min(max(fitting, 1), len(longest) - start))
        start += sizes[-1]
    return sizes
