"""Runs segments through a model, and lays them out as the tensors that TRL's loss reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, Self

import torch

from harness_gym.training.packing import Layout
from harness_gym.training.samples import Sample
from harness_gym.training.trl.tree_attention import Tree

Batch = dict[str, Any]


@dataclass
class Segment:
    """`logprobs` are those of the sampled tokens, under the names that TRL's loss reads."""

    sample: Sample
    advantage: float
    logprobs: dict[str, Sequence[float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sample = self.sample
        self.ids = sample.prompt_ids + sample.response_ids
        self.sampled = list(
            compress(range(len(sample.prompt_ids), len(self.ids)), sample.loss_mask)
        )
        # vLLM gives None for a token that it could not score.
        given: list[Any] = sample.logprobs or [torch.nan] * len(sample.response_ids)
        self.logprobs["sampling_per_token_logps"] = [
            torch.nan if each is None else each for each in compress(given, sample.loss_mask)
        ]

    @classmethod
    def filler(cls, pad_id: int) -> Self:
        """Carries no loss. Processes need equally many passes."""
        return cls(Sample([pad_id], [pad_id], [0]), 0.0, {"ref_per_token_logps": []})


class MicroBatch:
    """One pass. TRL's loss gets a row for each segment, which holds only its sampled tokens.

    Empty rows make that up to `height`, since TRL gathers a figure a row from every process.
    """

    def __init__(self, segments: Sequence[Segment], layout: Layout, height: int) -> None:
        self.segments, self.layout, self._height = segments, layout, height
        self.policy_tokens = sum(len(each.sampled) for each in segments)

    def tensors(self) -> Batch:
        mask = self._table([[1] * len(each.sampled) for each in self.segments], torch.long)
        ids = self._table(
            [[each.ids[n] for n in each.sampled] for each in self.segments], torch.long
        )
        batch = {
            "prompt_ids": ids[:, :0],
            "prompt_mask": mask[:, :0],
            "completion_ids": ids,
            "completion_mask": mask,
            "advantages": self._table([[each.advantage] for each in self.segments])[:, 0],
        }
        for name in self.segments[0].logprobs:
            batch[name] = self._table([each.logprobs[name] for each in self.segments])
        return batch

    def run(self, model: Any, backbone: Any, device: Any, **options: Any) -> tuple[Any, Any, Any]:
        """The sampled tokens' log-probabilities and entropies, and a router's loss if asked for."""
        # Each is a place in the layout and the token that follows it. The first stands for padding.
        wanted = {(0, -100): 0}
        numbers = [
            [wanted.setdefault((path[n - 1], each.ids[n]), len(wanted)) for n in each.sampled]
            for each, path in zip(self.segments, self.layout.paths, strict=True)
        ]
        places, labels = torch.tensor(list(wanted), device=device).T.contiguous()

        def keep_wanted(_: Any, __: Any, output: Any) -> None:
            states = output.last_hidden_state
            output.last_hidden_state = states.flatten(0, 1)[places.to(states.device)][None]

        ids = torch.tensor(self.layout.rows, device=device)
        if self.layout.branches:
            tree = Tree(self.layout.branches, device)
            options |= {"tree": tree, "position_ids": tree.positions}
        with backbone.register_forward_hook(keep_wanted):
            output = model(
                input_ids=ids,
                attention_mask=torch.ones_like(ids),
                shift_labels=labels[None],
                fused_lm_head=True,
                **options,
            )
        table = self._table(numbers, torch.long).to(device)
        entropies = None if output.entropy is None else output.entropy[0, table]
        return output.log_probs[0, table], entropies, output.aux_loss

    def keep_logprobs(self, name: str, table: Any) -> None:
        for row, each in zip(table.float().tolist(), self.segments, strict=False):
            each.logprobs[name] = row[: len(each.sampled)]

    def _table(self, rows: Sequence[Sequence[float]], dtype: Any = torch.float) -> Any:
        """Padded with zeros. TRL takes a table of one column for a value a row, so it has more."""
        table = torch.zeros(self._height, max(2, *map(len, rows)), dtype=dtype)
        for row, values in zip(table, rows, strict=False):
            row[: len(values)] = torch.tensor(values, dtype=dtype)
        return table
