"""One of two processes under FSDP2 on a CPU. It trains several runs, and saves what they showed."""

import json
import os
import sys
from pathlib import Path

import vllm_stand_in
import yaml
from accelerate import DistributedType
from accelerate.state import AcceleratorState, PartialState
from scripted_trainer import scripted_trainer

from harness_gym.training.launcher import SHARDING
from harness_gym.training.recipe import load_recipe
from harness_gym.training.train import train_here
from support.ladder import ENV_ID, forget_openings

VALIDATED = [
    "validation={every: 1, episodes: 4}",
    "validation.env={id: HarnessScaled-Hotel-v0, arguments: {max_turns: 1, harnesses: base, k: 1}}",
    "settings.per_device_eval_batch_size=1",
]
RUNS = {
    "whole": ["settings.beta=0.1"],
    "not sent": [],
    "asleep": ["settings.vllm_enable_sleep_mode=true", *VALIDATED],
    "lora": ["lora.rank=2", "settings.beta=0.1", *VALIDATED],
    "bfloat16": ["lora.rank=2", "settings.bf16=true"],
}


def shard_on_a_cpu():
    """Sets what `accelerate launch` would from our file. Accelerate itself shards only on GPUs."""
    settings = yaml.safe_load(SHARDING.read_text())["fsdp_config"]
    os.environ.update(
        {name.upper(): str(value).replace("True", "true") for name, value in settings.items()}
    )
    os.environ["ACCELERATE_USE_FSDP"] = "true"
    start = AcceleratorState.__init__

    def start_sharded(state, *arguments, fsdp_plugin=None, **options):
        start(state, *arguments, fsdp_plugin=fsdp_plugin, **options)
        if fsdp_plugin is not None:
            state.distributed_type, state.fsdp_plugin = DistributedType.FSDP, fsdp_plugin
            PartialState().distributed_type = DistributedType.FSDP
            if state.mixed_precision != "no":
                fsdp_plugin.set_mixed_precision(state.mixed_precision)

    AcceleratorState.__init__ = start_sharded


def train(name, model, out):
    from trl.trainer import grpo_trainer

    small = [
        *(f"model={model}", f"out={out}", "steps=2", "tasks_per_step=1", "rollouts=4"),
        f"env={{id: '{ENV_ID}', arguments: {{max_turns: 2, harnesses: S0T0O0C0W1, k: 1}}}}",
        *("tokens.reply=2", "validation=null"),
        "settings={use_cpu: true, bf16: false, learning_rate: 0.05, save_steps: 2}",
        "settings.vllm_importance_sampling_correction=true",
    ]
    load, device_maps = grpo_trainer.create_model_from_path, []

    def noted(path, **options):
        device_maps.append(options.get("device_map", "auto"))
        return load(path, **options)

    grpo_trainer.create_model_from_path = noted
    vllm_stand_in.LLM.most_syncs = 1 if name == "not sent" else float("inf")
    train_here(load_recipe("trl-grpo", [*small, *RUNS[name]]))
    grpo_trainer.create_model_from_path, llm = load, vllm_stand_in.LLM.latest
    seen = {"syncs": llm.syncs, "rounds": llm.rounds, "device_maps": device_maps}
    Path(out, f"seen-{os.environ['RANK']}.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    model, folder = sys.argv[1:]
    shard_on_a_cpu()
    vllm_stand_in.install()
    for name in RUNS:
        forget_openings()
        train(name, model, Path(folder, name))
    forget_openings()
    trainer = scripted_trainer(
        model,
        Path(folder, "scripted"),
        env={"first": 2 * int(os.environ["RANK"])},
        options={"micro_batch_tokens": 1},
        gradient_accumulation_steps=2,
    )
    trainer.train()
    assert all(hasattr(weights, "full_tensor") for weights in trainer.model.parameters())
    trainer.save_model()
