"""TRL's settings under which a run would learn the wrong thing."""

from typing import Any

from trl import GRPOConfig

from harness_space import UsageError

# The other losses divide by rows, which would weigh an episode by its number of segments.
_TOKEN_MEAN_LOSSES = ("dapo", "cispo")


def check_settings(args: GRPOConfig) -> None:
    if args.loss_type not in _TOKEN_MEAN_LOSSES:
        raise UsageError(
            f"loss_type={args.loss_type!r} would weigh an episode by its number of segments; "
            f"use {' or '.join(map(repr, _TOKEN_MEAN_LOSSES))}"
        )
    if args.mask_truncated_completions:
        raise UsageError("mask_truncated_completions must be off: a reply that is cut is scored")
    if not (args.use_vllm and args.vllm_importance_sampling_correction):
        return
    off = "set vllm_importance_sampling_correction to false"
    if args.vllm_importance_sampling_mode.startswith("sequence"):
        raise UsageError(
            f"vllm_importance_sampling_mode={args.vllm_importance_sampling_mode!r} shrinks the "
            f"weight of long segments, which favours compaction; use 'token_truncate', or {off}"
        )
    if args.top_p < 1 or args.top_k or args.min_p:
        raise UsageError(
            "with top_p, top_k or min_p, vLLM's probabilities are not comparable with the "
            f"trainer's; sample from every token, or {off}"
        )


def check_dataset(args: GRPOConfig, dataset: Any) -> None:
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
