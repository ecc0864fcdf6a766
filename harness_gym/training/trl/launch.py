"""Builds TRL's trainer from a recipe."""

import os
from importlib.util import find_spec
from typing import Any

from datasets import Dataset
from transformers.trainer_utils import get_last_checkpoint
from trl import GRPOConfig

from harness_gym.training.plan import TrainingPlan
from harness_gym.training.recipe import Recipe
from harness_gym.training.trl.trainer import HarnessGRPOTrainer
from harness_space import UsageError


def configure(recipe: Recipe) -> GRPOConfig:
    episodes = recipe.tasks_per_step * recipe.rollouts
    at_once = recipe.settings.get("per_device_train_batch_size", 1)
    processes = int(os.environ.get("WORLD_SIZE", 1))
    if type(at_once) is not int or at_once < 1 or episodes % (at_once * processes):
        raise UsageError(
            f"a step's {episodes} episodes do not divide among {processes} processes with "
            f"per_device_train_batch_size={at_once}"
        )
    fixed: dict[str, Any] = {
        "output_dir": recipe.out,
        "max_steps": recipe.steps,
        "num_generations": recipe.rollouts,
        "max_completion_length": recipe.tokens.reply,
        "vllm_max_model_length": recipe.tokens.window,
    }
    if clash := sorted(fixed.keys() & recipe.settings.keys()):
        raise UsageError(f"settings.{clash[0]} follows from the rest of the recipe; set it there")
    defaults: dict[str, Any] = {
        "seed": recipe.seed,
        "per_device_train_batch_size": at_once,
        "gradient_accumulation_steps": episodes // (at_once * processes),
    }
    if recipe.validation:
        every = recipe.validation.every
        defaults |= {"eval_strategy": "steps", "eval_steps": every, "num_generations_eval": 1}
    try:
        config = GRPOConfig(**defaults | recipe.settings | fixed)
    except (TypeError, ValueError) as error:
        raise UsageError(f"TRL refuses the recipe's settings: {error}") from error
    if config.use_vllm and find_spec("vllm") is None:
        raise UsageError(
            'the recipe samples with vLLM, which is not installed: run `pip install "trl[vllm]"`, '
            "or add settings.use_vllm=false"
        )
    # TRL counts optimizer steps, and may take several on one batch.
    passes = config.steps_per_generation * config.num_iterations
    config.max_steps = recipe.steps * passes // config.gradient_accumulation_steps
    return config


def template_kwargs(config: GRPOConfig) -> dict[str, Any]:
    return dict(config.chat_template_kwargs or {})


def train(plan: TrainingPlan, config: GRPOConfig) -> None:
    """Goes on from the last checkpoint in the recipe's `out`, if there is one."""
    recipe = plan.recipe
    trainer = HarnessGRPOTrainer(
        recipe.model,
        recipe.env.make,
        config,
        Dataset.from_list(plan.rows),
        eval_dataset=Dataset.from_list(plan.validation_rows) if recipe.validation else None,
        make_eval_env=recipe.validation.env.make if recipe.validation else None,
        window=recipe.tokens.window,
        hook=recipe.make_hook(),
        call_format=recipe.call_format,
        processing_class=plan.tokenizer,
    )
    trainer.train(resume_from_checkpoint=get_last_checkpoint(recipe.out))
    trainer.save_model()
