"""TRL's update, over any number of segments and with a bounded number of tokens in memory."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import Any

import torch
from accelerate.utils import gather_object
from transformers import Trainer
from trl import GRPOTrainer
from trl.models.utils import disable_gradient_checkpointing
from trl.trainer.utils import use_adapter

from harness_gym.training.samples import micro_batch_sizes
from harness_gym.training.trl.batch import Batch, MicroBatch, Segment


class SegmentTrainer(GRPOTrainer):  # type: ignore[misc]
    """TRL deals the segments out among its accumulation steps, and sees only their numbers.

    Each share is cut into micro-batches here. The loss is divided by the whole batch's policy
    tokens, so the cuts do not change the gradient.
    """

    micro_batch_tokens: int
    current_gradient_accumulation_steps: float

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # By whether the model is training, since validation may come between two uses of a batch.
        self._segments: dict[bool, list[Segment]] = {}

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any) -> Any:
        started = time.perf_counter()
        model.train()
        *earlier, last = self._shares(inputs)
        loss = 0.0
        for each in earlier:
            with self._accumulating(model):
                loss += Trainer.training_step(self, model, each, num_items_in_batch)
        self._current_train_step_time += time.perf_counter() - started
        return loss + super().training_step(model, last, num_items_in_batch)

    def prediction_step(self, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        step = super().prediction_step
        losses = [step(model, each, *arguments, **options)[0] for each in self._shares(inputs)]
        return sum(losses), None, None

    def _numbered(self, segments: list[Segment]) -> Batch:
        """Keeps a batch's segments, and returns what stands for them in TRL's buffer."""
        # TRL drops the rows that do not divide evenly, and gathers tensors of equal size.
        parts = self.args.steps_per_generation if self.model.training else 1
        size = max(int(self._from_all(len(segments)).max()), 1)
        size += -size % parts
        pad_id = self._tokenizer.pad_token_id
        segments = segments + [Segment.filler(pad_id) for _ in range(size - len(segments))]
        self._segments[self.model.training] = segments
        self._add_logprobs(segments)
        tokens = self._from_all(sum(each.sample.policy_tokens for each in segments)).sum()
        return {
            "segment": torch.arange(size),
            "completion_ids": torch.zeros(size, 1),
            "completion_mask": torch.ones(size, 1, dtype=torch.long),
            "num_items_in_batch": tokens,
        }

    def _shares(self, inputs: Any) -> list[Batch]:
        dealt = super()._prepare_inputs(inputs)
        kept = self._segments[self.model.training]
        batches = self._micro_batches([kept[number] for number in dealt["segment"].tolist()])
        total = sum(each.policy_tokens for each in batches)
        return [
            {
                "micro_batch": each,
                "share": max(each.policy_tokens, 1) / max(total, 1),
                "num_items_in_batch": dealt["num_items_in_batch"],
            }
            for each in batches
        ]

    def _micro_batches(self, segments: Sequence[Segment]) -> list[MicroBatch]:
        lengths = gather_object([[each.length for each in segments]])
        sizes = micro_batch_sizes(lengths, self.micro_batch_tokens, self.pad_to_multiple_of)
        left = iter(sorted(segments, key=lambda each: -each.length))
        pad_id = self._tokenizer.pad_token_id
        return [MicroBatch(list(islice(left, n)), pad_id, self.pad_to_multiple_of) for n in sizes]

    def _prepare_inputs(self, inputs: Batch) -> Batch:
        return {**inputs, **inputs["micro_batch"].tensors(self.accelerator.device)}

    def _compute_loss(self, model: Any, inputs: Batch) -> Any:
        if not self.model.training:
            return super()._compute_loss(model, inputs)
        # TRL takes the entropy bonus and the router's loss as means over a pass, and divides them
        # by the accumulation steps. This weighs them by the share, and cancels in the policy loss.
        steps, share = self.current_gradient_accumulation_steps, inputs["share"]
        self.current_gradient_accumulation_steps = steps / share
        try:
            tokens = inputs["num_items_in_batch"] * share
            return super()._compute_loss(model, {**inputs, "num_items_in_batch": tokens})
        finally:
            self.current_gradient_accumulation_steps = steps

    @contextmanager
    def _accumulating(self, model: Any) -> Iterator[None]:
        """Around a pass that is not the last before an update."""
        accelerator = self.accelerator
        # A sharded model that put off its reduction would hold every gradient whole.
        is_sharded = self.is_fsdp_enabled or self.is_deepspeed_enabled
        was_syncing, accelerator.sync_gradients = accelerator.sync_gradients, False
        try:
            with nullcontext() if is_sharded else accelerator.no_sync(model):
                yield
        finally:
            accelerator.sync_gradients = was_syncing

    def _add_logprobs(self, segments: list[Segment]) -> None:
        steps_per_batch = self.args.steps_per_generation * self.num_iterations
        if self.args.gradient_accumulation_steps % steps_per_batch:
            self._score(self.model, segments, "old_per_token_logps")
        if self.beta and self.ref_model is not None:
            self._score(self.ref_model, segments, "ref_per_token_logps")
        elif self.beta:
            model = self.accelerator.unwrap_model(self.model)
            with use_adapter(model, "ref" if "ref" in model.peft_config else None):
                self._score(self.model, segments, "ref_per_token_logps")

    def _score(self, model: Any, segments: list[Segment], name: str) -> None:
        checkpointing = self.args.gradient_checkpointing_kwargs
        with torch.no_grad(), disable_gradient_checkpointing(self.model, checkpointing):
            for micro_batch in self._micro_batches(segments):
                ids = micro_batch.ids().to(self.accelerator.device)
                logprobs, _, _ = self._get_per_token_logps_and_entropies(
                    model, ids, torch.ones_like(ids), micro_batch.completion_width
                )
                micro_batch.keep_logprobs(name, logprobs)

    def _from_all(self, number: int) -> Any:
        return self.accelerator.gather(torch.tensor([number], device=self.accelerator.device))
