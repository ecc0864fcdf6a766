"""The trainer. TRL turns rewards into advantages with a row an episode, then trains on segments."""

import warnings
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, cast

import torch
from accelerate.utils import broadcast_object_list, gather_object
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer
from trl.models.utils import disable_gradient_checkpointing
from trl.trainer.utils import use_adapter

from harness_gym.envs import HarnessEnv
from harness_gym.policies.chat_template import UnknownCallFormat
from harness_gym.rollouts import EpisodeRecord
from harness_gym.schedule.schedule import Row
from harness_gym.training.batched_generation import play_in_rounds
from harness_gym.training.hook import TrainingHook
from harness_gym.training.plan import sends_tools
from harness_gym.training.reporting import report, without_tokens
from harness_gym.training.rollout import (
    Completion,
    GenerationRequest,
    MakeEnv,
    RowWorkers,
    TokenFormat,
)
from harness_gym.training.samples import Sample, episode_samples
from harness_gym.training.trl.batch import Batch, segment_batch, without_shared_padding
from harness_space import UsageError

# The other losses divide by rows, which would weigh an episode by its number of segments.
_TOKEN_MEAN_LOSSES = ("dapo", "cispo")


class HarnessGRPOTrainer(GRPOTrainer):  # type: ignore[misc]
    """`GRPOTrainer` on the rows of a schedule. Arguments that are not named here are TRL's.

    `make_env` builds an env; one is kept for each episode that runs at once. `make_eval_env` does
    so for `eval_dataset`, if its tasks are others. `args.max_completion_length` bounds one reply,
    and `window` bounds a segment, prompt included: by default it is the model's own.
    `call_format` is as in `TokenTrail`.
    """

    def __init__(
        self,
        model: Any,
        make_env: MakeEnv,
        args: GRPOConfig,
        train_dataset: Any,
        *,
        make_eval_env: MakeEnv | None = None,
        window: int | None = None,
        hook: TrainingHook | None = None,
        call_format: str | None = None,
        **options: Any,
    ) -> None:
        _check(args, train_dataset, options)
        args.shuffle_dataset = False
        super().__init__(model, episode_reward, args, train_dataset, **options)
        self.rollout_func = lambda *_: self._row_for_each_episode()
        self.hook = hook or TrainingHook()
        window = window or self.model.config.get_text_config().max_position_embeddings
        reply = self.max_completion_length or window
        self._tokens = TokenFormat(
            self._tokenizer,
            window,
            reply,
            self.chat_template_kwargs,
            self.eos_token_ids,
            call_format,
        )
        with closing(make_env()) as env:
            if sends_tools(env):
                try:
                    self._tokens.trail().check_tools()
                except UnknownCallFormat as doubt:
                    # Whoever builds a trainer with such a template may well have taught it hermes.
                    warnings.warn(str(doubt), stacklevel=2)
            self._space = cast(HarnessEnv, env.unwrapped).space
        self._envs = {False: RowWorkers(make_env), True: RowWorkers(make_eval_env or make_env)}
        self._played: list[tuple[EpisodeRecord, list[Sample]]] = []
        self._unreported: list[EpisodeRecord] = []
        self._scoring_episodes = False
        self.add_callback(_AfterStep(self._after_step))

    def train(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().train(*arguments, **options)
        finally:
            self.close()

    def close(self) -> None:
        """Closes the envs, as `train` does when it ends. They open again if they are needed."""
        for pool in self._envs.values():
            pool.close()

    def _generate_and_score_completions(self, inputs: list[Row]) -> Batch:
        validation = not self.model.training
        self._played = [(r, episode_samples(r)) for r in self._play(inputs, validation)]
        self._report(validation)
        self._scoring_episodes = True
        try:
            named = [{"prompt": f"{row['task']} under {row['harness']}"} for row in inputs]
            advantages = super()._generate_and_score_completions(named)["advantages"].tolist()
        finally:
            self._scoring_episodes = False
        played, self._played = self._played, []
        scored = zip(played, advantages, strict=True)
        rows = [(sample, advantage) for (_, samples), advantage in scored for sample in samples]
        return self._segment_batch(rows, validation)

    def _play(self, rows: list[Row], validation: bool) -> list[EpisodeRecord]:
        main = self.accelerator.is_main_process
        setup = self.hook.before_batch(self.state.global_step, validation) if main else None
        setup = broadcast_object_list([setup])[0]
        if self.use_vllm and self.state.global_step != self._last_loaded_step:
            self.vllm_generation.sync_weights()
            self._last_loaded_step: int = self.state.global_step
        episodes = [partial(self._envs[validation].play, r, setup, self._tokens) for r in rows]
        return play_in_rounds(
            episodes, self._complete, lambda asks: bool(self._from_all(int(asks)).any())
        )

    def _complete(self, requests: list[GenerationRequest]) -> list[Completion]:
        # A process whose episodes have all ended still has to join the others in generating.
        prompts = [request.prompt_ids for request in requests] or [[self._tokenizer.pad_token_id]]
        ids, logprobs, _ = self._generate_single_turn(prompts, None, {}, 1)
        return [
            Completion(list(ids[n]), None if logprobs is None else logprobs[n])
            for n in range(len(requests))
        ]

    def _report(self, validation: bool) -> None:
        records = gather_object([without_tokens(record) for record, _ in self._played])
        metrics = self._metrics["eval" if validation else "train"]
        for name, value in report(records, self._space, validation).items():
            metrics[name].append(value)
        if not validation:
            self._unreported += records

    def _row_for_each_episode(self) -> dict[str, Any]:
        """What TRL scores and logs: the first prompt, and all the policy's tokens in one run."""
        nothing = [self._tokenizer.pad_token_id]
        return {
            "prompt_ids": [s[0].prompt_ids if s else nothing for _, s in self._played],
            "completion_ids": [
                [token for step in record.steps for token in step.sampling["completion_ids"]]
                or nothing
                for record, _ in self._played
            ],
            "logprobs": None,
            "reward": [record.reward for record, _ in self._played],
        }

    def _get_per_token_logps_and_entropies(self, *arguments: Any, **options: Any) -> Any:
        # Those rows are never trained on, and need not even fit the model.
        if self._scoring_episodes:
            return None, None, None
        return super()._get_per_token_logps_and_entropies(*arguments, **options)

    def _segment_batch(self, rows: list[tuple[Sample, float]], validation: bool) -> Batch:
        # TRL drops the rows that do not divide evenly, and gathers tensors of equal size.
        parts = 1 if validation else self.args.steps_per_generation
        size = max(int(self._from_all(len(rows)).max()), 1)
        size += -size % parts
        batch = segment_batch(rows, size, self._tokenizer.pad_token_id, self.pad_to_multiple_of)
        batch = {key: tensor.to(self.accelerator.device) for key, tensor in batch.items()}
        batch["num_items_in_batch"] = self._from_all(int(batch["tool_mask"].sum())).sum()
        steps_per_batch = self.args.steps_per_generation * self.num_iterations
        if self.args.gradient_accumulation_steps % steps_per_batch:
            batch["old_per_token_logps"] = self._logprobs(self.model, batch)
        if self.beta and self.ref_model is not None:
            batch["ref_per_token_logps"] = self._logprobs(self.ref_model, batch)
        elif self.beta:
            model = self.accelerator.unwrap_model(self.model)
            with use_adapter(model, "ref" if "ref" in model.peft_config else None):
                batch["ref_per_token_logps"] = self._logprobs(self.model, batch)
        return batch

    def _logprobs(self, model: Any, batch: Batch) -> Any:
        checkpointing = self.args.gradient_checkpointing_kwargs
        with torch.no_grad(), disable_gradient_checkpointing(self.model, checkpointing):
            return self._get_per_token_logps_and_entropies(
                model,
                torch.cat([batch["prompt_ids"], batch["completion_ids"]], dim=1),
                torch.cat([batch["prompt_mask"], batch["completion_mask"]], dim=1),
                batch["completion_ids"].size(1),
                self.args.per_device_train_batch_size,
            )[0]

    def _compute_loss(self, model: Any, inputs: Batch) -> Any:
        return super()._compute_loss(model, without_shared_padding(inputs, self.pad_to_multiple_of))

    def _from_all(self, number: int) -> Any:
        return self.accelerator.gather(torch.tensor([number], device=self.accelerator.device))

    def _after_step(self) -> None:
        if self._step % (self.args.steps_per_generation * self.num_iterations):
            return
        records, self._unreported = self._unreported, []
        if self.accelerator.is_main_process:
            for name, value in (
                self.hook.after_update(self.state.global_step, records) or {}
            ).items():
                self._metrics["train"][name].append(value)


class _AfterStep(TrainerCallback):  # type: ignore[misc]
    def __init__(self, call: Callable[[], None]) -> None:
        self._call = call

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._call()


def episode_reward(reward: list[float | None], **_: Any) -> list[float | None]:
    """None keeps an episode out of TRL's baseline."""
    return reward


def _check(args: GRPOConfig, dataset: Any, options: dict[str, Any]) -> None:
    for name in ("reward_funcs", "rollout_func", "tools", "environment_factory"):
        if name in options:
            raise UsageError(f"{name} cannot be set: the env gives the tools and the reward")
    if args.loss_type not in _TOKEN_MEAN_LOSSES:
        raise UsageError(
            f"loss_type={args.loss_type!r} would weigh an episode by its number of segments; "
            f"use {' or '.join(map(repr, _TOKEN_MEAN_LOSSES))}"
        )
    if args.mask_truncated_completions:
        raise UsageError("mask_truncated_completions must be off: a reply that is cut is scored")
    if "hash" not in (getattr(dataset, "column_names", None) or ()):
        raise UsageError("train_dataset must hold a schedule's rows: use Schedule(...).dataset()")
    steps = dataset["step"]
    scheduled = sum(step == steps[0] for step in steps)
    taken = args.generation_batch_size // args.num_generations
    if taken != scheduled:
        raise UsageError(
            f"the schedule has {scheduled} tasks a step, but TRL would take {taken}: processes x "
            "per_device_train_batch_size x gradient_accumulation_steps must be "
            f"{scheduled * args.num_generations}"
        )
