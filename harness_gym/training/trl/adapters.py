"""LoRA: its configuration, and the whole model that a run leaves at its end."""

from pathlib import Path
from typing import Any

from peft import LoraConfig, PeftModel
from trl.trainer.utils import create_model_from_path

from harness_gym.training.recipe import Lora

ADAPTER = "adapter"


def lora_config(lora: Lora) -> Any:
    return LoraConfig(
        task_type="CAUSAL_LM",
        r=lora.rank,
        lora_alpha=lora.alpha or 2 * lora.rank,
        target_modules="all-linear",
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
        model = create_model_from_path(base, **options)
        adapted = PeftModel.from_pretrained(model, folder / ADAPTER, torch_device="cpu")
        adapted.merge_and_unload().save_pretrained(folder)
        trainer.processing_class.save_pretrained(folder)
