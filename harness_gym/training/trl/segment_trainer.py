"""TRL's update, over any number of segments and with a bounded number of tokens in memory."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import zip_longest
from typing import Any
from unittest.mock import patch

import torch
from accelerate.utils import gather_object
from peft.helpers import disable_input_dtype_casting
from transformers import Trainer
from trl import GRPOTrainer
from trl.models.utils import disable_gradient_checkpointing
from trl.trainer.utils import use_adapter

from harness_gym.policies.cpu_attention import use_cpu_attention
from harness_gym.training.packing import as_rows, as_tree, row_passes, tree_passes
from harness_gym.training.trl.batch import Batch, MicroBatch, Segment
from harness_gym.training.trl.tree_attention import can_share_prefixes, tree_attention

# TRL's tiles are sized for a GPU. A CPU is several times as fast on ones that fit its cache.
_CPU_LOGITS_A_TILE = 2048


class SegmentTrainer(GRPOTrainer):  # type: ignore[misc]
    """TRL deals the segments out among its accumulation steps, and sees only their numbers.

    The deal parts a group's segments, so they wait here for the last step before an update, and are
    then cut into micro-batches. The loss is divided by the whole batch's policy tokens, so the cuts
    do not change the gradient.
    """

    micro_batch_tokens: int
    current_gradient_accumulation_steps: float
    _metrics: dict[str, dict[str, list[float]]]

    def __init__(self, model: Any, reward: Any, args: Any, *arguments: Any, **options: Any) -> None:
        if args.world_size > 1:
            # Under FSDP, each process would otherwise spread a whole reference model over all GPUs.
            args.model_init_kwargs = {"device_map": None, **(args.model_init_kwargs or {})}
        super().__init__(model, reward, args, *arguments, **options)
        use_cpu_attention(self.model)
        # By whether the model is training, since validation may come between two uses of a batch.
        self._segments: dict[bool, dict[int, Segment]] = {}
        self._waiting: list[list[Segment]] = []
        # A router's loss is a mean over all the tokens of a pass, so none may be left out.
        self.shares_prefixes = can_share_prefixes(self.model.config) and not self.aux_loss_enabled
        self.skips_zero_advantages = not (
            self.beta
            or self._entropy_bonus_enabled
            or self.aux_loss_enabled
            or self.top_entropy_quantile < 1
        )

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any) -> Any:
        started = time.perf_counter()
        model.train()
        segments, tokens = self._dealt(inputs)
        self._waiting.append(segments)
        self._step += 1
        loss = torch.zeros((), device=self.args.device)
        if self.accelerator.sync_gradients or not self._step % self.args.steps_per_generation:
            waiting, self._waiting = self._waiting, []
            *earlier, last = self._shares(waiting, tokens)
            with self._passes(model):
                for each in earlier:
                    with self._accumulating(model):
                        loss += Trainer.training_step(self, model, each, num_items_in_batch)
                loss += Trainer.training_step(self, model, last, num_items_in_batch)
        self._current_train_step_time += time.perf_counter() - started
        if self.accelerator.sync_gradients:
            self._metrics["train"]["step_time"].append(self._current_train_step_time)
            self._current_train_step_time: float = 0.0
        return loss

    def prediction_step(self, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        segments, tokens = self._dealt(inputs)
        step, shares = super().prediction_step, self._shares([segments], tokens)
        with self._passes(model):
            return sum(step(model, each, *arguments, **options)[0] for each in shares), None, None

    def _numbered(self, segments: list[Segment]) -> Batch:
        """Keeps a batch's segments, and returns what stands for them in TRL's buffer."""
        # TRL drops the rows that do not divide evenly.
        parts = self.args.steps_per_generation if self.model.training else 1
        size = max(int(self._from_all(len(segments)).max()), 1)
        size += -size % parts
        self._segments[self.model.training] = needed = {
            number: each
            for number, each in enumerate(segments)
            if each.advantage or not self.skips_zero_advantages
        }
        self._add_logprobs(list(needed.values()))
        tokens = self._from_all(sum(len(each.sampled) for each in segments)).sum()
        return {
            "segment": torch.arange(size),
            "completion_ids": torch.zeros(size, 1),
            "completion_mask": torch.ones(size, 1, dtype=torch.long),
            "num_items_in_batch": tokens,
        }

    def _dealt(self, inputs: Any) -> tuple[list[Segment], Any]:
        """This accumulation step's segments, and the policy tokens of their whole batch."""
        dealt = super()._prepare_inputs(inputs)
        kept = self._segments[self.model.training]
        return [kept[n] for n in dealt["segment"].tolist() if n in kept], dealt[
            "num_items_in_batch"
        ]

    def _shares(self, deals: list[list[Segment]], tokens: Any) -> list[Batch]:
        """A pass's `share` is how many accumulation steps it stands for."""
        batches = self._micro_batches([segment for deal in deals for segment in deal])
        total = sum(each.policy_tokens for each in batches)
        is_empty = not self._from_all(total).any()
        return [
            {
                "micro_batch": each,
                "share": len(deals) * max(each.policy_tokens, 1) / max(total, len(batches)),
                "is_empty": is_empty,
                "num_items_in_batch": tokens,
            }
            for each in batches
        ]

    def _micro_batches(self, segments: Sequence[Segment]) -> list[MicroBatch]:
        """Equally many on every process, and at least one, so that every weight has a gradient."""
        cut, lay_out = (tree_passes, as_tree) if self.shares_prefixes else (row_passes, as_rows)
        pad_id, multiple = self._tokenizer.pad_token_id, self.pad_to_multiple_of
        numbers = cut([each.ids for each in segments], self.micro_batch_tokens, multiple)
        passes = [[segments[number] for number in own] for own in numbers]
        sizes = gather_object([[len(own) for own in passes]])
        heights = [max(each) for each in zip_longest([1], *sizes, fillvalue=1)]
        passes += [[Segment.filler(pad_id)]] * (len(heights) - len(passes))
        return [
            MicroBatch(own, lay_out([each.ids for each in own], pad_id, multiple), height)
            for own, height in zip(passes, heights, strict=True)
        ]

    def _prepare_inputs(self, inputs: Batch) -> Batch:
        tensors = inputs["micro_batch"].tensors()
        return inputs | {name: each.to(self.accelerator.device) for name, each in tensors.items()}

    def _compute_loss(self, model: Any, inputs: Batch) -> Any:
        self._scored = self._run(model, inputs["micro_batch"], self.aux_loss_enabled)
        metrics = self._metrics
        if inputs["is_empty"]:
            # TRL would log an entropy of 0, and the like.
            self._metrics = defaultdict(lambda: defaultdict(list))
        # TRL takes the entropy bonus and the router's loss as means over a pass, and divides them
        # by the accumulation steps. This weighs them by the share, and cancels in the policy loss.
        steps = getattr(self, "current_gradient_accumulation_steps", 1)
        share = inputs["share"] if self.model.training else 1
        self.current_gradient_accumulation_steps = steps / share
        try:
            tokens = inputs["num_items_in_batch"] * share
            return super()._compute_loss(model, {**inputs, "num_items_in_batch": tokens})
        finally:
            self.current_gradient_accumulation_steps, self._metrics = steps, metrics
            del self._scored

    def _get_per_token_logps_and_entropies(self, *_: Any, **__: Any) -> Any:
        """Only the loss gets any. The rows from which TRL takes advantages are never trained on."""
        return getattr(self, "_scored", (None, None, None))

    def _run(self, model: Any, batch: MicroBatch, has_router_loss: bool = False) -> Any:
        options = {"output_router_logits": True} if has_router_loss else {}
        backbone, device = self._network(model).base_model, self.accelerator.device
        tile = patch("trl.trainer.utils._CHUNKED_LOGPROB_CHUNK_SIZE", _CPU_LOGITS_A_TILE)
        with self.accelerator.autocast(), tile if device.type == "cpu" else nullcontext():
            return batch.run(model, backbone, device, **options)

    def _network(self, model: Any) -> Any:
        model = self.accelerator.unwrap_model(model, keep_torch_compile=False)
        return model.get_base_model() if hasattr(model, "peft_type") else model

    @contextmanager
    def _passes(self, model: Any) -> Iterator[None]:
        """Around forward and backward passes alike, since checkpointed layers run in both."""
        attention = tree_attention(self._network(model)) if self.shares_prefixes else nullcontext()
        with attention, self.without_lora_casts():
            yield

    def without_lora_casts(self) -> Any:
        """PEFT casts an adapter's input to float32, only for autocast to cast it back."""
        return disable_input_dtype_casting(self.model, active=self.accelerator.native_amp)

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
        plain = disable_gradient_checkpointing(self.model, self.args.gradient_checkpointing_kwargs)
        with torch.no_grad(), plain, self._passes(model):
            for micro_batch in self._micro_batches(segments):
                micro_batch.keep_logprobs(name, self._run(model, micro_batch)[0])

    def _from_all(self, number: int) -> Any:
        return self.accelerator.gather(torch.tensor([number], device=self.accelerator.device))
