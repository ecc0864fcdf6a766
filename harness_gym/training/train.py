"""Checks a recipe, or trains on it in this process."""

import os
import warnings
from pathlib import Path
from typing import Any, Protocol

from harness_gym.training.launcher import gpu_sizes, is_half, is_launched
from harness_gym.training.memory import GIB, ModelShape, Workload, check_fit, estimate_memory
from harness_gym.training.plan import TrainingPlan, check_window, drop_impossible_validation
from harness_gym.training.recipe import Recipe
from harness_gym.training.resume import training_run
from harness_space import UsageError


class TrainerBackend(Protocol):
    """A trainer's `launch` module. `config` is the trainer's own form of a recipe."""

    def configure(self, recipe: Recipe, checking: bool = False) -> Any:
        """Makes `config`. While `checking`, the recipe's hardware stands for this machine's."""

    def template_kwargs(self, config: Any) -> dict[str, Any]: ...

    def workload(
        self, recipe: Recipe, config: Any, processes: int, is_sharded: bool, /
    ) -> Workload: ...

    def train(self, plan: TrainingPlan, config: Any) -> None: ...

    def trained_model(self, recipe: Recipe) -> Path: ...


def adapter_of(recipe: Recipe) -> TrainerBackend:
    """Importing it refuses a trainer that is not installed."""
    if recipe.trainer == "trl":
        from harness_gym.training.trl import launch as trl

        return trl
    if recipe.trainer == "sft":
        from harness_gym.training.trl import sft

        return sft
    from harness_gym.training.verl import launch as verl

    return verl


def check_recipe(recipe: Recipe, keep_scores: bool = False) -> list[str]:
    """What was found, in words. Its hardware is the recipe's, which need not be this machine's."""
    plan, config = _planned(recipe, checking=True)
    with training_run(plan, keep_scores, dry=True):
        size, row = plan.longest_prompt()
    longest = f"The longest first prompt has {size:,} tokens ({row['task']}, {row['harness']})"
    if size > recipe.tokens.prompt:
        raise UsageError(f"{longest}, over tokens.prompt={recipe.tokens.prompt}; raise that")
    return [
        f"{len(plan.rows):,} groups in {recipe.steps} steps. {longest}.",
        *plan.notes_on_template(),
        _memory_as_planned(recipe, config),
    ]


def train_here(recipe: Recipe, keep_scores: bool = False) -> Path:
    """Returns the trained model's folder."""
    plan, config = _planned(recipe)
    if recipe.trainer != "verl" and (cards := gpu_sizes(recipe)):
        is_split = any(
            os.environ.get(f"ACCELERATE_USE_{name}") == "true" for name in ("FSDP", "DEEPSPEED")
        )
        processes = int(os.environ["WORLD_SIZE"]) if is_launched() else 1
        work = adapter_of(recipe).workload(recipe, config, processes, is_split)
        try:
            check_fit(ModelShape.of(recipe.model), work, min(cards))
        except UsageError as doubt:
            # The estimate is for the longest segment allowed, which may never come.
            warnings.warn(str(doubt), stacklevel=2)
    with training_run(plan, keep_scores):
        adapter_of(recipe).train(plan, config)
    return adapter_of(recipe).trained_model(recipe)


def _planned(recipe: Recipe, checking: bool = False) -> tuple[TrainingPlan, Any]:
    adapter = adapter_of(recipe)
    drop_impossible_validation(recipe)
    config = adapter.configure(_for_this_cpu(recipe), checking)
    plan = TrainingPlan.of(recipe, adapter.template_kwargs(config))
    check_window(recipe)
    return plan, config


def _for_this_cpu(recipe: Recipe) -> Recipe:
    if not recipe.settings.get("use_cpu"):
        return recipe
    return recipe.model_copy(update={"settings": {**recipe.settings, "bf16": is_half(recipe)}})


def _memory_as_planned(recipe: Recipe, config: Any) -> str:
    try:
        model = ModelShape.of(recipe.model)
    except UsageError as error:
        return f"Memory is not estimated: {error}"
    hardware = None if recipe.settings.get("use_cpu") else recipe.hardware
    work = adapter_of(recipe).workload(recipe, config, hardware.gpus if hardware else 1, True)
    if hardware is None:
        return (
            f"Without vLLM's share, a process needs at most about {estimate_memory(model, work)}. "
            "No GPU is named under `hardware`, or none is used, so that is not checked."
        )
    fit = check_fit(model, work, hardware.memory_gb * GIB)
    return f"It is for {work.shards} \N{MULTIPLICATION SIGN} {hardware.memory_gb:g} GB. {fit}"
