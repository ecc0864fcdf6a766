"""What GRPO's and SFT's arguments have in common."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from harness_gym.training.memory import Workload
from harness_gym.training.recipe import Recipe
from harness_space import UsageError

Config = TypeVar("Config")


def batch_sizes(recipe: Recipe, default: int | None = None) -> dict[str, int]:
    """`default` is the episodes in one pass. Without it, a pass takes a process's whole share."""
    episodes = recipe.tasks_per_step * recipe.rollouts
    processes = int(os.environ.get("WORLD_SIZE", 1))
    share = max(episodes // processes, 1)
    at_once = recipe.settings.get("per_device_train_batch_size", default or share)
    if type(at_once) is not int or at_once < 1 or episodes % (at_once * processes):
        raise UsageError(
            f"a step's {episodes} episodes do not divide among {processes} processes with "
            f"per_device_train_batch_size={at_once}"
        )
    return {
        "per_device_train_batch_size": at_once,
        "gradient_accumulation_steps": episodes // (at_once * processes),
    }


def build_config(
    kind: Callable[..., Config],
    recipe: Recipe,
    defaults: dict[str, Any],
    fixed: dict[str, Any],
    checking: bool,
) -> Config:
    """The recipe's settings replace `defaults`, and may not name what is `fixed`."""
    settings = recipe.settings
    fixed = {"output_dir": recipe.out, "max_steps": recipe.steps, **fixed}
    if clash := sorted(fixed.keys() & settings.keys()):
        raise UsageError(f"settings.{clash[0]} follows from the rest of the recipe; set it there")
    defaults = {"seed": recipe.seed, "save_total_limit": recipe.keep_checkpoints, **defaults}
    if os.environ.get("ACCELERATE_USE_FSDP") == "true":
        # Otherwise each GPU holds every gradient whole until the last accumulation step.
        defaults["accelerator_config"] = {"gradient_accumulation_kwargs": {"sync_each_batch": True}}
    given = settings.get("model_init_kwargs") or {}
    # Under LoRA the frozen weights take no small steps, so they need no float32.
    if recipe.lora and settings.get("bf16", not settings.get("fp16")) and isinstance(given, dict):
        fixed["model_init_kwargs"] = {"dtype": "bfloat16", **given}
    if checking and not torch.cuda.is_available():
        fixed["use_cpu"] = True
    try:
        return kind(**defaults | settings | fixed)
    except (TypeError, ValueError) as error:
        raise UsageError(f"TRL refuses the recipe's settings: {error}") from error


def workload_of(recipe: Recipe, config: Any, shards: int, **more: Any) -> Workload:
    is_half = (config.model_init_kwargs or {}).get("dtype", "float32") != "float32"
    # Every release of transformers has one of these two names.
    names = ("activation_checkpointing", "gradient_checkpointing")
    return Workload(
        window=recipe.tokens.window,
        shards=shards,
        weight_bytes=2 if is_half else 4,
        compute_bytes=2 if is_half or config.bf16 or config.fp16 else 4,
        lora_rank=recipe.lora.rank if recipe.lora else 0,
        optimizer_states=0 if config.optim == "sgd" else 2,
        checkpoints_activations=any(getattr(config, name, None) for name in names),
        is_on_cpu=bool(recipe.settings.get("use_cpu")),
        **more,
    )
