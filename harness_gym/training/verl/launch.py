"""Turns a recipe into verl's configuration and data, and starts verl."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ray
from hydra import compose, initialize_config_module
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from verl.trainer.main_ppo import TaskRunnerV1, run_ppo
from verl.trainer.ppo.utils import need_critic, need_reference_policy
from verl.trainer.ppo.v1.trainer_base import TRAINER_REGISTRY
from verl.utils.config import validate_config
from verl.utils.device import auto_set_device

from harness_gym.schedule.files import save_rows
from harness_gym.schedule.schedule import Row
from harness_gym.training.memory import Workload
from harness_gym.training.plan import TrainingPlan
from harness_gym.training.recipe import EnvChoice, Recipe, flat_settings
from harness_gym.training.verl.trainer import HarnessTrainer
from harness_space import UsageError

_SHARDS = ["model", "optimizer", "extra"]


def configure(recipe: Recipe, checking: bool = False) -> Any:
    """verl's defaults under the recipe's. As in Hydra, `+key` adds a key that verl lacks."""
    if recipe.lora:
        raise UsageError("lora is for TRL's recipes; in verl's, use its own settings for LoRA")
    if recipe.cache_gb:
        raise UsageError("cache_gb is for TRL's recipes; verl always samples with a server")
    settings, fixed = dict(flat_settings(recipe.settings)), _fixed(recipe)
    if clash := sorted(fixed.keys() & settings.keys()):
        raise UsageError(f"settings.{clash[0]} follows from the rest of the recipe; set it there")
    try:
        with initialize_config_module("verl.trainer.config", version_base=None):
            config = compose("ppo_trainer", [f"model_engine={settings.pop('model_engine', 'dp')}"])
        for key, value in (_defaults(recipe) | settings | fixed).items():
            OmegaConf.update(config, key.replace("+", ""), value, force_add="+" in key)
        _check(config)
        validate_config(config, need_reference_policy(config), need_critic(config))
    except (OmegaConfBaseException, HydraException, AssertionError, ValueError) as error:
        raise UsageError(f"the recipe's settings do not suit verl: {error}") from error
    return config


def template_kwargs(config: Any) -> dict[str, Any]:
    return dict(config.data.apply_chat_template_kwargs)


def workload(recipe: Recipe, config: Any, *_: object) -> Workload:
    """For verl's FSDP engine. Its own settings say how many GPUs there are."""
    roles, trainer = config.actor_rollout_ref, config.trainer
    return Workload(
        tokens=roles.actor.ppo_max_token_len_per_gpu,
        window=recipe.tokens.window,
        shards=trainer.nnodes * trainer.n_gpus_per_node,
        has_reference=need_reference_policy(config),
        has_critic=need_critic(config),
        checkpoints_activations=roles.model.enable_gradient_checkpointing,
        keeps_logits=not roles.model.use_fused_kernels,
        vllm_share=roles.rollout.gpu_memory_utilization,
        vllm_parallel=roles.rollout.tensor_model_parallel_size,
        vllm_sleeps=roles.rollout.free_cache_engine,
    )


def train(plan: TrainingPlan, config: Any) -> None:
    # The recipe may hold secrets, so it stays out of `config`, which verl prints and logs.
    recipe = plan.recipe.model_copy(update={"out": config.trainer.default_local_dir})

    class TaskRunner:
        def run(self, config: Any) -> None:
            _run_trainer(recipe, config)

    write_data(plan, config)
    auto_set_device(config)
    run_ppo(config, ray.remote(TaskRunner))


def _run_trainer(recipe: Recipe, config: Any) -> None:
    # verl tests for this very name in several places, so ours cannot take another.
    TRAINER_REGISTRY["sync"] = partial(HarnessTrainer, recipe=recipe)
    TaskRunnerV1.__ray_actor_class__().run(config)


def trained_model(recipe: Recipe) -> Path:
    return Path(recipe.out, f"global_step_{recipe.steps}", "actor", "huggingface")


def write_data(plan: TrainingPlan, config: Any) -> None:
    recipe = plan.recipe
    if recipe.chat_template:
        config.actor_rollout_ref.model.custom_chat_template = plan.tokenizer.chat_template
    save_rows(_data(plan.rows, recipe.env), Path(config.data.train_files))
    # verl wants a validation file even if it never validates.
    env = recipe.validation_env or recipe.env
    save_rows(_data(plan.validation_rows or plan.rows[:1], env), Path(config.data.val_files))


def _data(rows: list[Row], env: EnvChoice) -> Iterator[dict[str, Any]]:
    for index, row in enumerate(rows):
        yield {
            # Only for verl's logs: the env writes the real prompt.
            "prompt": [{"role": "user", "content": f"{row['task']} under {row['harness']}"}],
            "data_source": env.id,
            "extra_info": {"index": index},
            "row": json.dumps(row),
        }


def _fixed(recipe: Recipe) -> dict[str, Any]:
    out, rollout = Path(recipe.out).absolute(), "actor_rollout_ref.rollout"
    return {
        "+harness_gym": recipe.model_dump(include={"tokens", "call_format"}),
        "actor_rollout_ref.model.path": recipe.model,
        f"{rollout}.n": recipe.rollouts,
        f"{rollout}.max_model_len": recipe.tokens.window,
        f"{rollout}.agent.default_agent_loop": "harness_gym",
        f"{rollout}.agent.agent_loop_config_path": str(Path(__file__).with_name("agent_loop.yaml")),
        "data.train_files": str(out / "train.jsonl"),
        "data.val_files": str(out / "validation.jsonl"),
        "data.train_batch_size": recipe.tasks_per_step,
        "data.max_prompt_length": recipe.tokens.prompt,
        "data.max_response_length": recipe.tokens.response,
        "data.shuffle": False,
        "trainer.total_epochs": 1,
        "trainer.total_training_steps": recipe.steps,
        "trainer.default_local_dir": str(out),
        "trainer.test_freq": recipe.validation.every if recipe.validation else -1,
        "trainer.use_v1": True,
        "trainer.v1.trainer_mode": "sync",
    }


def _defaults(recipe: Recipe) -> dict[str, Any]:
    # verl refuses a bound under the longest segment.
    tokens = max(recipe.tokens.micro_batch, recipe.tokens.window)
    gpus = {"trainer.n_gpus_per_node": recipe.hardware.gpus} if recipe.hardware else {}
    # verl's own validation is greedy. TRL's, and a test's, sample as training does.
    rollout = "actor_rollout_ref.rollout"
    validation = {
        f"{rollout}.val_kwargs.{name}": f"${{{rollout}.{name}}}"
        for name in ("temperature", "top_p", "top_k", "do_sample")
    }
    return (
        gpus
        | validation
        | {
            # Beside the shards that a run resumes from, a model that anything can load.
            "actor_rollout_ref.actor.checkpoint.save_contents": [*_SHARDS, "hf_model"],
            "actor_rollout_ref.actor.checkpoint.load_contents": _SHARDS,
            "actor_rollout_ref.actor.ppo_mini_batch_size": recipe.tasks_per_step,
            "actor_rollout_ref.actor.ppo_max_token_len_per_gpu": tokens,
            "actor_rollout_ref.rollout.seed": recipe.seed,
            "critic.model.path": recipe.model,
            "critic.ppo_max_token_len_per_gpu": tokens,
            "data.dataloader_num_workers": 0,
            "trainer.max_actor_ckpt_to_keep": recipe.keep_checkpoints,
            "trainer.max_critic_ckpt_to_keep": recipe.keep_checkpoints,
            "trainer.save_freq": recipe.steps,
            "trainer.project_name": "harness-gym",
            "trainer.experiment_name": Path(recipe.out).name,
            "trainer.val_before_train": recipe.validation is not None,
        }
    )


def _check(config: Any) -> None:
    """Refuses the settings under which verl would treat a segment as an episode."""
    algorithm, actor = config.algorithm, config.actor_rollout_ref.actor
    if algorithm.adv_estimator not in ("grpo", "gae"):
        raise ValueError(
            "adv_estimator must be grpo or gae; others count an episode once a segment"
        )
    if algorithm.adv_estimator == "grpo" and config.actor_rollout_ref.rollout.n < 2:
        raise ValueError("grpo needs at least 2 rollouts")
    if algorithm.use_kl_in_reward:
        raise ValueError("use_kl_in_reward does not cross segments; use actor.use_kl_loss")
    if {actor.loss_agg_mode, config.critic.loss_agg_mode} != {"token-mean"}:
        raise ValueError(
            "loss_agg_mode must be token-mean; others weigh an episode by its segments"
        )
    for role in (actor, config.critic):
        if config.data.train_batch_size % role.ppo_mini_batch_size:
            raise ValueError("ppo_mini_batch_size must divide tasks_per_step")
