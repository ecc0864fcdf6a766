"""Attention keys and values: of the sequences in a batch, and of earlier ones, kept for reuse.

One sequence's are a tensor of shape (layers, 2, heads, tokens, head size).
"""

from bisect import bisect_left, insort
from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicLayer

from harness_space.text import shared_length

Ids = tuple[int, ...]
Tensor = Any

_SPARE_TOKENS = 128


class PrefixCache:
    """Holds up to `max_tokens`, and forgets the sequence that was used longest ago."""

    def __init__(self, empty: Tensor, max_tokens: int) -> None:
        self._empty, self._max_tokens = empty, max_tokens
        self._by_age: dict[Ids, Tensor] = {}
        self._sorted: list[Ids] = []
        self._tokens = 0

    def longest(self, ids: Ids) -> Tensor:
        """Those of as long a prefix of `ids` as is held."""
        # The sequence that shares most with `ids` is one of its neighbours in sorted order.
        at = bisect_left(self._sorted, ids)
        near = self._sorted[max(at - 1, 0) : at + 1]
        length, best = max(((shared_length(ids, each), each) for each in near), default=(0, ()))
        if not length:
            return self._empty
        self._by_age[best] = held = self._by_age.pop(best)
        return held[..., :length, :]

    def add(self, ids: Ids, held: Tensor) -> None:
        if ids in self._by_age or len(ids) > self._max_tokens:
            return
        at = bisect_left(self._sorted, ids)
        if at and ids[: len(before := self._sorted[at - 1])] == before:
            self._forget(before)
        while self._tokens + len(ids) > self._max_tokens:
            self._forget(next(iter(self._by_age)))
        self._by_age[ids] = held.clone(memory_format=torch.contiguous_format)
        insort(self._sorted, ids)
        self._tokens += len(ids)

    def _forget(self, ids: Ids) -> None:
        del self._by_age[ids], self._sorted[bisect_left(self._sorted, ids)]
        self._tokens -= len(ids)


class Rows:
    """Sequences that end in one column of a buffer, so that a step writes one column in place.

    transformers' own cache copies every key and value at every step, which undoes batching's gain.
    A row's length may be negative, if the first tokens that it is given are padding.
    """

    def __init__(self, empty: Tensor) -> None:
        self.lengths: list[int] = []
        self._buffer = empty[:, :, None][:, :, :0].clone()
        self._end = 0

    def add(self, sequences: list[tuple[Tensor, int]], room: int = 1) -> None:
        """Each sequence comes with how many of its tokens to take."""
        self._reserve(len(sequences), max(length for _, length in sequences), room)
        for held, length in sequences:
            self.lengths.append(length)
            if length > 0:
                self.row(len(self.lengths) - 1).copy_(held[..., :length, :])

    def row(self, number: int) -> Tensor:
        return self._buffer[:, :, number, :, self._end - self.lengths[number] : self._end]

    def remove(self, number: int) -> None:
        """The last row takes its place."""
        last = self.row(len(self.lengths) - 1)
        length = self.lengths.pop()
        if number < len(self.lengths):
            self.lengths[number] = length
            self.row(number).copy_(last)

    def extend(self, count: int) -> tuple[Cache, Tensor, Tensor]:
        """The cache, attention mask and positions for a pass over `count` more tokens a row."""
        self._reserve(0, 0, count)
        width = max(0, *self.lengths)
        view = self._buffer[:, :, : len(self.lengths), :, self._end - width : self._end + count]
        lengths = torch.tensor(self.lengths, device=view.device)[:, None]
        positions = lengths + torch.arange(-width, count, device=view.device)
        self.lengths = [length + count for length in self.lengths]
        self._end += count
        cache = Cache(layers=[_InPlace(keys, values, width) for keys, values in view])
        return cache, (positions >= 0).long(), positions[:, width:].clamp(min=0)

    def _reserve(self, more_rows: int, longest: int, room: int) -> None:
        layers, _, rows, heads, columns, size = self._buffer.shape
        used, width = len(self.lengths), max([0, *self.lengths])
        if used + more_rows <= rows and longest <= self._end <= columns - room:
            return
        end = max(width, longest)
        shape = (layers, 2, used + more_rows + used // 4, heads, end + room + _SPARE_TOKENS, size)
        # Zeros, since a masked NaN would still spoil its row.
        buffer = self._buffer.new_zeros(shape)
        kept = self._buffer[:, :, :used, :, self._end - width : self._end]
        buffer[:, :, :used, :, end - width : end] = kept
        self._buffer, self._end = buffer, end


class _InPlace(DynamicLayer):  # type: ignore[misc]
    """One layer's cache for one pass, which fills the columns from `width` on."""

    def __init__(self, keys: Tensor, values: Tensor, width: int) -> None:
        super().__init__()
        self.keys, self.values, self._width = keys, values, width
        self.dtype, self.device, self.is_initialized = keys.dtype, keys.device, True

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        self.keys[:, :, self._width :], self.values[:, :, self._width :] = keys, values
        self._width = self.keys.shape[2]
        return self.keys, self.values

    def get_seq_length(self) -> int:
        return self._width
