"""Refuses a recipe that cannot fit its GPUs, and finds the settings that would make it fit."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from harness_gym.training.memory import GIB, Workload, estimate_memory, usable, vllm_needs
from harness_gym.training.model_shape import ModelShape
from harness_gym.training.recipe import Recipe
from harness_space import UsageError

_VLLM_SHARE = {
    "trl": "settings.vllm_gpu_memory_utilization",
    "verl": "settings.actor_rollout_ref.rollout.gpu_memory_utilization",
}
_CHECKPOINTING = {
    "trl": "settings.activation_checkpointing=true",
    "verl": "settings.actor_rollout_ref.model.enable_gradient_checkpointing=true",
}
_SMALLEST_PASS = 1024

Change = tuple[str, Workload]


def check_fit(recipe: Recipe, model: ModelShape, work: Workload, card: float) -> str:
    """The estimate in words, if it fits a GPU of `card` bytes."""
    least = _least_vllm_share(model, work, card)
    if 0 < work.vllm_share < least <= 1:
        raise UsageError(
            f"vLLM needs {vllm_needs(model, work) / GIB:.1f} GiB for its weights and one window, "
            f"and is given {work.vllm_share * card / GIB:.1f}; set "
            f"{_VLLM_SHARE[recipe.trainer]}={least:g} or more"
        )
    estimate = estimate_memory(model, work, card)
    words = f"Each GPU needs about {estimate}, and can give {usable(card) / GIB:.1f}"
    if _fits(model, work, card):
        return f"{words}."
    cures: dict[str, str] = {}
    for change, changed in _changes(recipe, model, work, card):
        if _fits(model, changed, card):
            # Of one setting's values, the first is the smallest change.
            cures.setdefault(change.partition("=")[0], change)
    if not cures:
        raise UsageError(
            f"the run will not fit. {words}. No one setting is enough: choose a smaller model, or "
            "more or larger GPUs under `hardware`"
        )
    raise UsageError(f"the run will not fit. {words}. It would with {', or '.join(cures.values())}")


def _fits(model: ModelShape, work: Workload, card: float) -> bool:
    has_room = not work.vllm_share or work.vllm_share * card >= vllm_needs(model, work)
    return has_room and estimate_memory(model, work, card).peak <= usable(card)


def _least_vllm_share(model: ModelShape, work: Workload, card: float) -> float:
    return ceil(20 * vllm_needs(model, work) / card) / 20


def _changes(recipe: Recipe, model: ModelShape, work: Workload, card: float) -> Iterator[Change]:
    """Those that leave the experiment as it is come first."""
    is_trl, share = recipe.trainer == "trl", _least_vllm_share(model, work, card)
    tokens = work.tokens
    while tokens > work.window:
        tokens = max(tokens // 2, work.window)
        yield f"tokens.micro_batch={tokens}", replace(work, tokens=tokens)
    yield _CHECKPOINTING[recipe.trainer], replace(work, checkpoints_activations=True)
    if work.keeps_logits:
        fused = "settings.actor_rollout_ref.model.use_fused_kernels=true"
        yield fused, replace(work, keeps_logits=False)
    if work.vllm_share:
        yield f"{_VLLM_SHARE[recipe.trainer]}={share:g}", replace(work, vllm_share=share)
    elif work.sampled_at_once and share <= 0.3:
        yield "settings.use_vllm=true", replace(work, sampled_at_once=0, vllm_share=0.3)
    for gpus in (2, 4, 8):
        if gpus > work.shards:
            at_once = ceil(work.sampled_at_once * work.shards / gpus)
            yield f"hardware.gpus={gpus}", replace(work, shards=gpus, sampled_at_once=at_once)
    if is_trl and not work.lora_rank:
        frozen = replace(work, weight_bytes=work.compute_bytes, has_reference=False)
        yield "lora.rank=32", replace(frozen, lora_rank=32)
    response = recipe.tokens.response
    while (response := response // 2) >= _SMALLEST_PASS:
        window = recipe.tokens.prompt + response
        tokens = max(window, recipe.tokens.micro_batch)
        yield f"tokens.response={response}", replace(work, window=window, tokens=tokens)
