"""Builds TRL's trainer from a recipe."""

import os
from importlib.util import find_spec
from math import ceil
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel
from transformers.trainer_utils import get_last_checkpoint
from trl import GRPOConfig
from trl.trainer.utils import create_model_from_path

from harness_gym.training.memory import GIB, Workload
from harness_gym.training.plan import TrainingPlan
from harness_gym.training.recipe import Lora, Recipe
from harness_gym.training.trl.cached_sampling import check_cached_sampling
from harness_gym.training.trl.refusals import check_settings
from harness_gym.training.trl.trainer import HarnessGRPOTrainer
from harness_space import UsageError

ADAPTER = "adapter"


def configure(recipe: Recipe, checking: bool = False) -> GRPOConfig:
    """If only `checking`, this may be a machine with no GPU and no vLLM."""
    episodes = recipe.tasks_per_step * recipe.rollouts
    processes = int(os.environ.get("WORLD_SIZE", 1))
    # Tokens bound a pass, so one accumulation step can hold a process's whole share.
    steps = recipe.settings.get("gradient_accumulation_steps")
    own = 1 if steps else max(episodes // processes, 1)
    at_once = recipe.settings.get("per_device_train_batch_size", own)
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
        "save_total_limit": recipe.keep_checkpoints,
        "vllm_importance_sampling_correction": "vllm_importance_sampling_mode" in recipe.settings,
        "vllm_importance_sampling_mode": "token_truncate",
    }
    if os.environ.get("ACCELERATE_USE_FSDP") == "true":
        # Otherwise each GPU holds every gradient whole until the last accumulation step.
        defaults["accelerator_config"] = {"gradient_accumulation_kwargs": {"sync_each_batch": True}}
    if recipe.lora:
        # The frozen weights take no small steps, so they need no float32.
        is_half = recipe.settings.get("bf16", not recipe.settings.get("fp16"))
        given = recipe.settings.get("model_init_kwargs") or {}
        if is_half and isinstance(given, dict):
            fixed["model_init_kwargs"] = {"dtype": "bfloat16", **given}
    if recipe.validation:
        every = recipe.validation.every
        defaults |= {"eval_strategy": "steps", "eval_steps": every, "num_generations_eval": 1}
    if checking and not torch.cuda.is_available():
        fixed["use_cpu"] = True
    try:
        config = GRPOConfig(**defaults | recipe.settings | fixed)
    except (TypeError, ValueError) as error:
        raise UsageError(f"TRL refuses the recipe's settings: {error}") from error
    check_settings(config)
    if recipe.cache_gb:
        is_sharded = checking and not recipe.settings.get("use_cpu") and recipe.gpus > 1
        check_cached_sampling(config, is_sharded)
    if config.use_vllm and not checking and find_spec("vllm") is None:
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


def workload(recipe: Recipe, config: GRPOConfig, processes: int, is_sharded: bool) -> Workload:
    episodes = recipe.tasks_per_step * recipe.rollouts
    if episodes % processes:
        raise UsageError(f"a step's {episodes} episodes do not divide among {processes} processes")
    # Every release of transformers has one of these two names.
    names = ("activation_checkpointing", "gradient_checkpointing")
    is_half = (config.model_init_kwargs or {}).get("dtype", "float32") != "float32"
    is_colocated = config.use_vllm and config.vllm_mode == "colocate"
    return Workload(
        tokens=max(recipe.tokens.micro_batch, recipe.tokens.window),
        window=recipe.tokens.window,
        shards=processes if is_sharded else 1,
        weight_bytes=2 if is_half else 4,
        compute_bytes=2 if is_half or config.bf16 or config.fp16 else 4,
        lora_rank=recipe.lora.rank if recipe.lora else 0,
        optimizer_states=0 if config.optim == "sgd" else 2,
        has_reference=bool(config.beta) and not recipe.lora,
        checkpoints_activations=any(getattr(config, name, None) for name in names),
        vllm_share=config.vllm_gpu_memory_utilization if is_colocated else 0,
        vllm_parallel=config.vllm_tensor_parallel_size,
        vllm_sleeps=config.vllm_enable_sleep_mode,
        sampled_at_once=0 if config.use_vllm else episodes // processes,
        is_on_cpu=bool(recipe.settings.get("use_cpu")),
        cache_bytes=int((recipe.cache_gb or 0) * GIB),
    )


def train(plan: TrainingPlan, config: GRPOConfig) -> None:
    """Goes on from the last checkpoint in the recipe's `out`, if there is one."""
    recipe, validation = plan.recipe, plan.recipe.validation_env
    if validation and "per_device_eval_batch_size" not in recipe.settings:
        config.per_device_eval_batch_size = _validation_batch(plan, config)
    trainer = HarnessGRPOTrainer(
        recipe.model,
        recipe.env.make,
        config,
        Dataset.from_list(plan.rows),
        eval_dataset=Dataset.from_list(plan.validation_rows) if validation else None,
        make_eval_env=validation.make if validation else None,
        window=recipe.tokens.window,
        hook=recipe.make_hook(),
        call_format=recipe.call_format,
        micro_batch_tokens=recipe.tokens.micro_batch,
        cache_gb=recipe.cache_gb,
        processing_class=plan.tokenizer,
        peft_config=lora_config(recipe.lora) if recipe.lora else None,
    )
    trainer.episode_log = recipe.episode_log(trainer.space)
    trainer.train(resume_from_checkpoint=get_last_checkpoint(recipe.out))
    save_whole_model(trainer, recipe.model, Path(recipe.out))


def trained_model(recipe: Recipe) -> Path:
    return Path(recipe.out)


def _validation_batch(plan: TrainingPlan, config: GRPOConfig) -> int:
    """No more episodes at once than in training, and as few as can be played twice to fill up."""
    own = ceil(len(plan.validation_rows) / config.world_size)
    batches = ceil(own / (config.generation_batch_size // config.world_size))
    batch: int = ceil(own / batches) * (config.num_generations_eval or config.num_generations)
    return batch


def lora_config(lora: Lora) -> Any:
    return LoraConfig(
        task_type="CAUSAL_LM",
        r=lora.rank,
        lora_alpha=lora.alpha or 2 * lora.rank,
        target_modules=lora.modules or "all-linear",
    )


def save_whole_model(trainer: Any, base: str, folder: Path) -> None:
    """`eval` and any server can load `folder`. An adapter is merged in, and also kept apart."""
    if not isinstance(trainer.accelerator.unwrap_model(trainer.model), PeftModel):
        trainer.save_model(str(folder))
        return
    trainer.save_model(str(folder / ADAPTER))
    if trainer.args.should_save:
        # On the CPU and from the files, since the trainer's own copy may be sharded.
        options = {**(trainer.args.model_init_kwargs or {}), "device_map": None}
        # In bfloat16, most of what an adapter has learnt would be rounded away.
        model = create_model_from_path(base, **options).float()
        adapted = PeftModel.from_pretrained(model, folder / ADAPTER, torch_device="cpu")
        adapted.merge_and_unload().save_pretrained(folder)
        trainer.processing_class.save_pretrained(folder)
