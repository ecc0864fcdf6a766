"""Trains by imitation: each row of the schedule is its task's solution, under the row's harness."""

import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from datasets import Dataset
from torch.nn.functional import cross_entropy
from transformers import PrinterCallback, ProgressCallback
from transformers.trainer_utils import get_last_checkpoint
from trl import SFTConfig, SFTTrainer
from trl.trainer.sft_trainer import DataCollatorForLanguageModeling

from harness_gym.policies.cpu_attention import use_cpu_attention
from harness_gym.sft.rows import NO_LOSS, chat_rows
from harness_gym.sft.solutions import play_solution
from harness_gym.training.memory import Workload
from harness_gym.training.plan import TrainingPlan
from harness_gym.training.recipe import Recipe
from harness_gym.training.step_line import step_line
from harness_gym.training.trl.arguments import batch_sizes, build_config, workload_of
from harness_gym.training.trl.launch import lora_config, save_whole_model, trained_model
from harness_space import UsageError

__all__ = ["configure", "template_kwargs", "train", "trained_model", "workload"]

_NOT_FOR_SFT = ("hook", "cache_gb")


class _ImitationTrainer(SFTTrainer):  # type: ignore[misc]
    """Works out logits only where there is loss, which is a few tokens in a hundred."""

    def train(self, *arguments: Any, **options: Any) -> Any:
        self.remove_callback(PrinterCallback)
        self.remove_callback(ProgressCallback)
        self._logged_at = time.perf_counter()
        return super().train(*arguments, **options)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        super().log(logs, start_time)
        if "loss" in logs and self.accelerator.is_main_process:
            before, self._logged_at = self._logged_at, time.perf_counter()
            title = f"step {self.state.global_step}/{self.state.max_steps}  loss {logs['loss']:.3f}"
            print(step_line(title, [], {"update": self._logged_at - before}), flush=True)

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        args = self.args
        if args.loss_type != "nll" or args.label_smoothing_factor or self.aux_loss_enabled:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        labels = inputs["labels"][:, 1:]
        places = (labels != NO_LOSS).any(0).nonzero()[:, 0]
        # Padding follows every real token, so it needs no mask.
        logits = model(inputs["input_ids"], logits_to_keep=places, use_cache=False).logits
        if logits.shape[1] != len(places):
            logits = logits[:, places]
        loss = cross_entropy(
            logits.flatten(0, 1).float(), labels[:, places].flatten(), reduction="sum"
        )
        # The count is that of all processes, whose gradients are then averaged.
        scale = self.accelerator.num_processes if args.average_tokens_across_devices else 1
        return loss * scale / num_items_in_batch


def configure(recipe: Recipe, checking: bool = False) -> SFTConfig:
    if recipe.rollouts != 1 or any(getattr(recipe, key) for key in _NOT_FOR_SFT):
        raise UsageError("an SFT recipe samples nothing: set rollouts=1 hook=null cache_gb=null")
    sizes = batch_sizes(recipe, 1)
    fixed = {
        "gradient_accumulation_steps": sizes["gradient_accumulation_steps"],
        "train_sampling_strategy": "sequential",
        "dataset_kwargs": {"skip_prepare_dataset": True},
        "remove_unused_columns": False,
        "packing": False,
        "padding_free": False,
    }
    return build_config(SFTConfig, recipe, sizes, fixed, checking)


def template_kwargs(config: SFTConfig) -> dict[str, Any]:
    return {}


def workload(recipe: Recipe, config: SFTConfig, processes: int, is_sharded: bool) -> Workload:
    tokens = config.per_device_train_batch_size * recipe.tokens.window
    return workload_of(recipe, config, processes if is_sharded else 1, tokens=tokens)


def train(plan: TrainingPlan, config: SFTConfig) -> None:
    """Goes on from the last checkpoint in the recipe's `out`, if there is one."""
    recipe = plan.recipe
    # Padding is never seen, so any token will do.
    padded = DataCollatorForLanguageModeling(0, pad_to_multiple_of=config.pad_to_multiple_of)
    trainer = _ImitationTrainer(
        recipe.model,
        config,
        data_collator=partial(_batch, padded),
        train_dataset=Dataset.from_list(demonstrations(plan)),
        processing_class=plan.tokenizer,
        peft_config=lora_config(recipe.lora) if recipe.lora else None,
    )
    use_cpu_attention(trainer.model)
    trainer.train(resume_from_checkpoint=get_last_checkpoint(recipe.out))
    save_whole_model(trainer, recipe.model, Path(recipe.out))


def demonstrations(plan: TrainingPlan) -> list[dict[str, Any]]:
    """Each episode's segments. They stay together, so that a step is the schedule's step."""
    episodes, window = [], plan.recipe.tokens.window
    with closing(plan.recipe.env.make()) as env:
        for row in plan.rows:
            record = play_solution(env, row["task"], row["harness"], row["seed"])
            solution = f"the solution of {record.task} under {record.harness}"
            if record.score is None or record.score < 1:
                raise UsageError(
                    f"{solution} does not score in full ({record.error or record.end_reason}); "
                    "see that it is right, and that env.arguments leave it enough turns"
                )
            segments = [
                {name: each[name] for name in ("input_ids", "labels")}
                for each in chat_rows(record, tokenizer=plan.tokenizer)
            ]
            if (size := max(len(each["input_ids"]) for each in segments)) > window:
                raise UsageError(f"{solution} takes {size:,} tokens, and `tokens` allow {window:,}")
            episodes.append({"segments": segments})
    return episodes


def _batch(padded: Any, episodes: list[dict[str, Any]]) -> Any:
    return padded([segment for episode in episodes for segment in episode["segments"]])
