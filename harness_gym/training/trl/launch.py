"""Builds TRL's trainer from a recipe."""

from importlib.util import find_spec
from math import ceil
from pathlib import Path
from typing import Any

from datasets import Dataset
from peft import LoraConfig, PeftModel
from transformers.trainer_utils import get_last_checkpoint
from trl import GRPOConfig
from trl.trainer.utils import create_model_from_path

from harness_gym.training.memory import GIB, Workload
from harness_gym.training.plan import TrainingPlan
from harness_gym.training.recipe import ADAPTER, Lora, Recipe
from harness_gym.training.trl.arguments import batch_sizes, build_config, workload_of
from harness_gym.training.trl.cached_sampling import check_cached_sampling
from harness_gym.training.trl.refusals import check_settings
from harness_gym.training.trl.trainer import HarnessGRPOTrainer
from harness_space import UsageError


def configure(recipe: Recipe, checking: bool = False) -> GRPOConfig:
    """If only `checking`, this may be a machine with no GPU and no vLLM."""
    fixed = {
        "num_generations": recipe.rollouts,
        "max_completion_length": recipe.tokens.reply,
        "vllm_max_model_length": recipe.tokens.window,
    }
    defaults: dict[str, Any] = {
        # Tokens bound a pass, so one accumulation step can hold a process's whole share.
        **batch_sizes(recipe, 1 if recipe.settings.get("gradient_accumulation_steps") else None),
        "vllm_importance_sampling_correction": "vllm_importance_sampling_mode" in recipe.settings,
        "vllm_importance_sampling_mode": "token_truncate",
    }
    if recipe.validation:
        every = recipe.validation.every
        defaults |= {"eval_strategy": "steps", "eval_steps": every, "num_generations_eval": 1}
    config = build_config(GRPOConfig, recipe, defaults, fixed, checking)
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
    is_colocated = config.use_vllm and config.vllm_mode == "colocate"
    return workload_of(
        recipe,
        config,
        processes if is_sharded else 1,
        tokens=max(recipe.tokens.micro_batch, recipe.tokens.window),
        has_reference=bool(config.beta) and not recipe.lora,
        vllm_share=config.vllm_gpu_memory_utilization if is_colocated else 0,
        vllm_parallel=config.vllm_tensor_parallel_size,
        vllm_sleeps=config.vllm_enable_sleep_mode,
        sampled_at_once=0 if config.use_vllm else episodes // processes,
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
