"""Lays segments out as the tensors that TRL's loss reads."""

from collections.abc import Sequence
from typing import Any

import torch
from trl.trainer.utils import pad

from harness_gym.training.samples import Sample

Batch = dict[str, Any]


def segment_batch(
    rows: Sequence[tuple[Sample, float]], size: int, pad_id: int, multiple_of: int | None
) -> Batch:
    """A row for each sample and its advantage, filled to `size` with rows that carry no loss."""
    filler = Sample([pad_id], [pad_id], [0], [0.0]), 0.0
    samples, advantages = zip(*rows, *[filler] * (size - len(rows)), strict=True)

    def padded(lists: Sequence[Sequence[float]], value: float, side: str = "right") -> Any:
        return pad([torch.tensor(values) for values in lists], value, side, multiple_of)

    return {
        "prompt_ids": padded([s.prompt_ids for s in samples], pad_id, "left"),
        "prompt_mask": padded([[1] * len(s.prompt_ids) for s in samples], 0, "left"),
        "completion_ids": padded([s.response_ids for s in samples], pad_id),
        "completion_mask": padded([[1] * len(s.response_ids) for s in samples], 0),
        "tool_mask": padded([s.loss_mask for s in samples], 0),
        "sampling_per_token_logps": padded(
            [s.logprobs or [torch.nan] * len(s.response_ids) for s in samples], 0.0
        ),
        "advantages": torch.tensor(advantages),
    }


def without_shared_padding(batch: Batch, multiple_of: int | None) -> Batch:
    """Drops the prompt columns that are padding in every row, as TRL does for completions."""
    width, step = int(batch["prompt_mask"].sum(dim=1).max()), multiple_of or 1
    width += -width % step
    return batch | {key: batch[key][:, -width:] for key in ("prompt_ids", "prompt_mask")}
