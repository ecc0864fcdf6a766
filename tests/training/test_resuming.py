"""`train` goes on only from its own checkpoints."""

import json
import shutil
import sys
from types import SimpleNamespace

import pytest

from harness_gym.schedule import Schedule
from harness_gym.training.plan import TrainingPlan
from harness_gym.training.recipe import load_recipe
from harness_gym.training.resume import training_run
from harness_space import UsageError
from support.tasks import PROJECT


def start(out, *changes, recipe="trl-grpo", saves=True, keep_scores=False):
    small = [f"out={out}", "env.id=HarnessScaled-CRM-v0", "steps=1", "tasks_per_step=2"]
    recipe = load_recipe(recipe, [*small, *changes])
    with recipe.env.make() as env:
        rows = list(Schedule(env, recipe.steps, recipe.tasks_per_step, recipe.seed))
    plan = TrainingPlan(recipe, rows, [], SimpleNamespace(chat_template="plain"))
    with training_run(plan, keep_scores):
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


MINE = """
import harness_gym

def look() -> str:
    "Looks."
    return "4"

def score(task, state, answer):
    return answer == task["answer"]

harness_gym.register_tasks("Edited", "tasks.jsonl", [look], score=score)
"""


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [("edited.py", "==", "!=", "edited"), ("tasks.jsonl", '"4"', '"5"', "the task")],
)
def test_an_edit_to_the_code_or_the_tasks_is_refused_until_it_is_accepted(
    tmp_path, monkeypatch, file, old, new, named
):
    def run(*changes, **options):
        sys.modules.pop("edited", None)
        start(tmp_path / "out", "env.id=edited:HarnessScaled-Edited-v0", *changes, **options)

    (tmp_path / "edited.py").write_text(MINE)
    tasks = [{"id": f"t{n}", "prompt": f"Look {n}.", "answer": "4"} for n in range(4)]
    (tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    run()
    run("steps=2")
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    for _ in range(2):
        with pytest.raises(UsageError, match=f"before a change to {named}.*--keep-scores"):
            run()
    run(keep_scores=True)
    run()
