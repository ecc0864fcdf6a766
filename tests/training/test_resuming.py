"""`train` goes on only from its own checkpoints."""

import json
import shutil
from types import SimpleNamespace

import pytest

from harness_gym.schedule import Schedule
from harness_gym.training.plan import TrainingPlan
from harness_gym.training.recipe import load_recipe
from harness_gym.training.resume import training_run
from harness_space import UsageError
from support.tasks import PROJECT


def start(out, *changes, recipe="trl-grpo", saves=True):
    small = [f"out={out}", "env.id=HarnessScaled-CRM-v0", "steps=1", "tasks_per_step=2"]
    recipe = load_recipe(recipe, [*small, *changes])
    with recipe.env.make() as env:
        rows = list(Schedule(env, recipe.steps, recipe.tasks_per_step, recipe.seed))
    with training_run(TrainingPlan(recipe, rows, [], SimpleNamespace(chat_template="plain"))):
        if saves:
            (out / "checkpoint-1").mkdir(exist_ok=True)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("seed=1", "seed was 0 and is now 1"),
        ("env.arguments.harnesses=heldout", "harnesses was"),
        ("env.arguments.k=1", "k was"),
        ("env.arguments.tasks=crm:test", "task_set was"),
        ("model=another", "model was"),
        ("lora.rank=8", "lora was"),
        ("rollouts=2", "rollouts was"),
        ("settings.learning_rate=0.1", "learning_rate was"),
    ],
)
def test_another_arm_is_refused_once_there_is_a_checkpoint(tmp_path, change, said):
    start(tmp_path, change, saves=False)
    start(tmp_path)
    before = (tmp_path / "training.json").read_bytes()
    with pytest.raises(UsageError, match=f"other settings.*{said}"):
        start(tmp_path, change)
    assert (tmp_path / "training.json").read_bytes() == before


def test_a_run_may_grow_longer_and_change_how_it_logs_saves_and_fits(tmp_path):
    start(tmp_path)
    more = "settings={save_steps: 3, report_to: wandb, vllm_gpu_memory_utilization: 0.2}"
    start(tmp_path, "steps=5", more, "tokens.micro_batch=99", "hardware.gpus=2", "keep_episodes=1")
    assert json.loads((tmp_path / "training.json").read_text())["version"] == 1


def test_checkpoints_from_before_manifests_resume_with_a_warning(tmp_path):
    (tmp_path / "global_step_20").mkdir()
    with pytest.warns(UserWarning, match="no training.json"):
        start(tmp_path, recipe="verl-grpo")


def test_the_stored_sample_is_read(tmp_path):
    shutil.copy(PROJECT / "tests/samples/training-v1.json", tmp_path / "training.json")
    (tmp_path / "checkpoint-1").mkdir()
    with pytest.raises(UsageError, match="seed was 0 and is now 7"):
        start(tmp_path, "seed=7")
    start(tmp_path, "model=Qwen/Qwen3-4B")
