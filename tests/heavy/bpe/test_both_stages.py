"""SmolLM2 through the shipped settings of both stages. Teacher and consolidator are scripts."""

import json
import os

import gymnasium as gym
import pytest

from harness_gym.envs.bpe import read_bank
from harness_gym.skills import export_sft, hook, play_searcher
from support.model_server import ModelServer
from support.pages import examples
from support.workspace import ALFWORLD, echoing, shown_to

pytestmark = pytest.mark.heavy
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TERSE = """\
format: 1
extends: evoharness
defaults:
  prompt: {system: Act.}
  context: {rebuild: "{{ views.objective }} {{ turn }}"}
"""


def teach(space):
    with gym.make(ALFWORLD, tasks="generated:4", space=space, charged=False) as env:
        records = [play_searcher(env, task=task, seed=0) for task in env.unwrapped.task_ids]
    for record in records:
        del record.steps[2:]
        for step in record.steps:
            step.reply["content"] = step.reply["content"].partition("</think>")[2]
    assert export_sft(records, "sft") == {"train": (3, 6), "validation": (1, 2)}


def first_stage():
    from trl.scripts import sft

    small = (
        f"--config sft/sft.yaml --model_name_or_path {MODEL} --use_cpu true --bf16 false "
        "--gradient_accumulation_steps 1 --num_train_epochs 2 --learning_rate 1e-3 "
        "--save_strategy steps --logging_steps 1 --eval_on_start true"
    )
    sft.main(*sft.make_parser().parse_args_and_config(small.split()))
    (merging,) = (example for example in examples("docs/bpe.md") if "peft" in example)
    exec(merging, {})
    with open("sft/model/checkpoint-12/trainer_state.json") as file:
        return [
            entry["eval_loss"] for entry in json.load(file)["log_history"] if "eval_loss" in entry
        ]


def second_stage(space, server):
    from harness_gym.training.plan import TrainingPlan
    from harness_gym.training.recipe import load_recipe
    from harness_gym.training.trl import launch

    arguments = f"{{tasks: 'generated:2', space: '{space}', max_turns: 2, anneal_updates: 2}}"
    recipe = load_recipe(
        "trl-evoharness",
        [
            *("model=merged", "out=run", "steps=2", "tasks_per_step=1", "rollouts=4"),
            "chat_template=chatml",
            f"env.arguments={arguments}",
            f"validation={{every: 2, episodes: 1, env: {{arguments: {arguments}}}}}",
            "tokens={prompt: 64, response: 18, reply: 18}",
            f"hook.arguments.consolidator={{model: {server.model}, base_url: '{server.url}'}}",
            "settings={use_vllm: false, use_cpu: true, bf16: false, save_steps: 2}",
            "settings={save_only_model: true, per_device_train_batch_size: 4}",
        ],
    )
    launch.train(TrainingPlan.of(recipe), launch.configure(recipe))
    with open("run/checkpoint-2/trainer_state.json") as file:
        return [entry for entry in json.load(file)["log_history"] if "grad_norm" in entry]


def test_sft_then_grpo_with_a_consolidation_between_updates(tmp_path, monkeypatch):
    pytest.importorskip("trl")
    pytest.importorskip("peft")
    from safetensors.torch import load_file

    monkeypatch.chdir(tmp_path)
    (space := tmp_path / "terse.yaml").write_text(TERSE)
    teach(space)
    held_out_losses = first_stage()
    assert held_out_losses[-1] < held_out_losses[0]

    given, evidence, use_bank = [], [], hook.use_bank

    def watched(env, bank, update):
        given.append((update, len(bank.entries())))
        use_bank(env, bank, update)

    def consolidator(request):
        if len(request["messages"]) == 1:
            return "Ready."
        evidence.append(shown_to(request))
        return echoing(request)

    monkeypatch.setattr(hook, "use_bank", watched)
    with ModelServer(consolidator) as server:
        logs = second_stage(space, server)

    # Two batches of four, then one validation episode, whose evidence goes nowhere.
    assert given == [(0, 0)] * 4 + [(1, 1)] * 4 + [(2, 2)]
    assert [len(each["won"] + each["lost"]) for each in evidence] == [4, 4]
    history = read_bank("run/bank/bank.json").ledger.history
    assert [(each.update, each.episodes) for each in history] == [(0, 4), (1, 4)]
    assert [entry["bank/ops/added"] for entry in logs] == [1, 1]
    assert max(entry["reward_std"] for entry in logs) > 0
    assert max(entry["grad_norm"] for entry in logs) > 0
    before, after = (load_file(f"{folder}/model.safetensors") for folder in ("merged", "run"))
    name = "model.layers.0.mlp.up_proj.weight"
    assert after[name].isfinite().all()
    assert not after[name].float().equal(before[name].float())
