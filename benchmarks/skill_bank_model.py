"""What the scratchpad, its skill bank and the supervised stage are worth to a real small model.

    python benchmarks/skill_bank_model.py GAMES

GAMES is ALFWorld's json_2.1.1 folder. Only its shortest games are played, which put one object in
one place. A scripted searcher fills the bank and is the teacher, on train and valid_train. The
model is tested on valid_seen and valid_unseen. A second run keeps each stage that is finished.
"""

import subprocess
import sys
from pathlib import Path

from skill_bank import ENV, evolved

from harness_gym.evaluation import evaluate
from harness_gym.policies import TransformersPolicy
from harness_gym.rollouts import read_records
from harness_gym.skills import export_sft, play_searcher
from harness_gym.stats import Scale, clustered_mean, paired_difference

MODEL = "ibm-granite/granite-4.0-350m"
OUT = Path("runs/skill-bank-model")
SHORTEST = {"space": "evoharness", "task_types": "pick_and_place_simple", "max_turns": 10}
TEACHER = {"play": play_searcher, "scripted": True}
# In place of the paper's settings, which are for a GPU: 120 turns, and the upper layers only.
ON_A_CPU = {
    "model_name_or_path": MODEL,
    "use_cpu": "true",
    "dtype": "bfloat16",
    "lora_r": 16,
    "lora_alpha": 32,
    "lora_dropout": 0,
    "lora_target_modules": r".*\.(1[4-9]|2\d)\.self_attn\.._proj",
    "learning_rate": 1e-3,
    "gradient_accumulation_steps": 1,
    "gradient_checkpointing": "false",
    "max_steps": 120,
    "save_strategy": "no",
}


def play(name, sources, policy=None, **options):
    records = []
    for source in sources:
        out = OUT / name / source.name
        evaluate(ENV, policy, tasks=str(source), out=out, concurrency=34, **SHORTEST, **options)
        records += read_records(out)
    return records


def fine_tuned(demonstrations):
    folder = OUT / "sft"
    if not (folder / "model" / "adapter_config.json").exists():
        print("Episodes and rows:", export_sft(demonstrations, folder, held_out=0))
        flags = [f"--{name}={value}" for name, value in ON_A_CPU.items()]
        trl = Path(sys.executable).with_name("trl")
        subprocess.run([trl, "sft", "--config", folder / "sft.yaml", *flags], check=True)
    return folder / "model"


def in_points(value):
    return f"{100 * value.estimate:.1f} [{100 * value.low:.1f}, {100 * value.high:.1f}]"


def compare(player, tests, policy, without, with_bank):
    scores = []
    for name, options in (without, ("evolved bank", with_bank)):
        records = play(f"{player}, {name}", tests, policy, **options)
        scores.append({record.task: record.score for record in records})
        mean = clustered_mean(scores[-1].values(), scale=Scale(0, 1))
        print(f"{player}, {name}: {in_points(mean)} on {len(records)} games", flush=True)
    print(f"{player}, gain: {in_points(paired_difference(*scores))}", flush=True)


def main(games):
    training = [Path(games, split) for split in ("train", "valid_train")]
    tests = [Path(games, split) for split in ("valid_seen", "valid_unseen")]
    bank = {"bank": evolved(map(str, training))}
    compare("teacher", tests, None, ("empty bank", TEACHER), bank | TEACHER)
    student = fine_tuned(play("demonstrations", training, **bank, **TEACHER))
    for player, model, without in (
        ("after SFT", student, ("empty bank", {})),
        ("untrained", MODEL, ("no scratchpad", {"mode": "env_only"})),
    ):
        policy = TransformersPolicy(model, max_new_tokens=48, temperature=0)
        compare(player, tests, policy, without, bank)


if __name__ == "__main__":
    main(*sys.argv[1:])
