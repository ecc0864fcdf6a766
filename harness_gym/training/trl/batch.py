"""Lays segments out as the tensors that TRL's loss reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import torch

from harness_gym.training.samples import Sample, padded_width

Batch = dict[str, Any]


@dataclass
class Segment:
    """`logprobs` run beside the sample's response, under the names that TRL's loss reads."""

    sample: Sample
    advantage: float
    logprobs: dict[str, Sequence[float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        unknown = [torch.nan] * len(self.sample.response_ids)
        self.logprobs["sampling_per_token_logps"] = self.sample.logprobs or unknown

    @classmethod
    def filler(cls, pad_id: int) -> Self:
        """Carries no loss. Processes need equally many rows."""
        return cls(Sample([pad_id], [pad_id], [0], [0.0]), 0.0)

    @property
    def length(self) -> int:
        return len(self.sample.prompt_ids) + len(self.sample.response_ids)


class MicroBatch:
    """Every row starts in the first column, and TRL's "prompt" is what all have before any loss.

    Padding then only follows a row, where causal attention cannot see it. So no mask is needed,
    which for a segment of 40,000 tokens would take gigabytes.
    """

    def __init__(self, segments: Sequence[Segment], pad_id: int, multiple_of: int | None) -> None:
        self.segments, self._pad_id = segments, pad_id
        self._width = padded_width(max(each.length for each in segments), multiple_of)
        trained = [each.sample for each in segments if each.sample.policy_tokens]
        self._shared = min((len(sample.prompt_ids) for sample in trained), default=1)
        self.policy_tokens = sum(sample.policy_tokens for sample in trained)

    @property
    def completion_width(self) -> int:
        return self._width - self._shared

    def ids(self) -> Any:
        ids = torch.full((len(self.segments), self._width), self._pad_id)
        for row, each in zip(ids, self.segments, strict=True):
            row[: each.length] = torch.tensor(each.sample.prompt_ids + each.sample.response_ids)
        return ids

    def tensors(self, device: Any) -> Batch:
        prompt, completion = self.ids().split([self._shared, self.completion_width], dim=1)
        batch = {
            "prompt_ids": prompt,
            "prompt_mask": torch.ones_like(prompt),
            "completion_ids": completion,
            "completion_mask": torch.ones_like(completion),
            "tool_mask": self._laid_out([each.sample.loss_mask for each in self.segments]).long(),
            "advantages": torch.tensor([each.advantage for each in self.segments]),
        }
        for name in self.segments[0].logprobs:
            batch[name] = self._laid_out([each.logprobs[name] for each in self.segments])
        return {name: tensor.to(device) for name, tensor in batch.items()}

    def keep_logprobs(self, name: str, of_completions: Any) -> None:
        whole = torch.nn.functional.pad(of_completions.float().cpu(), (self._shared, 0))
        for row, each in zip(whole, self.segments, strict=True):
            each.logprobs[name] = row[len(each.sample.prompt_ids) : each.length].tolist()

    def _laid_out(self, responses: Sequence[Sequence[float]]) -> Any:
        whole = torch.zeros(len(self.segments), self._width)
        for row, each, values in zip(whole, self.segments, responses, strict=True):
            row[len(each.sample.prompt_ids) : each.length] = torch.tensor(values)
        return whole[:, self._shared :]
