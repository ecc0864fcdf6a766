"""Imitation from a recipe, on a tiny model."""

import os
import signal
import subprocess
import sys

import pytest

from harness_gym.training.recipe import load_recipe
from harness_gym.training.train import check_recipe, train_here
from harness_space import UsageError
from support.processes import eventually
from support.tiny_model import save_tiny_model

pytestmark = pytest.mark.heavy
pytest.importorskip("trl")
torch = pytest.importorskip("torch")

# The tiny model has a token for each byte.
TINY = [
    "tokens.prompt=12000",
    "settings.bf16=false",
    "env.arguments.harnesses=S0T0O0C0W1,S0T0O2C0W0",
]
PLAIN = "settings={optim: sgd, learning_rate: 1.0, warmup_steps: 0, max_grad_norm: 0}"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("model"))


def recipe_for(model, out, *changes):
    return load_recipe("sft-cpu", [f"model={model}", f"out={out}", "lora=null", *TINY, *changes])


def weights(folder):
    from safetensors.torch import load_file

    found = load_file(f"{folder}/model.safetensors")
    return torch.cat([found[name].flatten() for name in sorted(found)])


def plain_gradient(recipe):
    from transformers import AutoModelForCausalLM

    from harness_gym.training.plan import TrainingPlan
    from harness_gym.training.trl.sft import demonstrations

    network = AutoModelForCausalLM.from_pretrained(recipe.model)
    rows = [row for each in demonstrations(TrainingPlan.of(recipe)) for row in each["segments"]]
    counts = [sum(label != -100 for label in row["labels"]) for row in rows]
    for row, count in zip(rows, counts, strict=True):
        loss = network(**{name: torch.tensor([ids]) for name, ids in row.items()}).loss
        (loss * count / sum(counts)).backward()
    return torch.cat([each.grad.flatten() for _, each in sorted(network.named_parameters())])


@pytest.mark.parametrize(("at_once", "processes"), [(1, 1), (4, 1), (1, 2)])
def test_a_step_follows_the_mean_loss_of_its_replies(model, tmp_path, at_once, processes):
    from harness_gym.training.launcher import train_apart

    sizes = ["steps=1", "tasks_per_step=4", f"settings.per_device_train_batch_size={at_once}"]
    recipe = recipe_for(model, tmp_path, PLAIN, *sizes)
    if processes == 1:
        train_here(recipe)
    else:
        assert train_apart(recipe, processes) == 0
    step = weights(model) - weights(tmp_path)
    torch.testing.assert_close(step, plain_gradient(recipe), atol=1e-4, rtol=1e-3)


def test_lora_moves_only_the_layers_that_it_names(model, tmp_path):
    from safetensors.torch import load_file

    train_here(recipe_for(model, tmp_path, "steps=3", "lora={rank: 2, modules: [v_proj]}"))
    before, after = (load_file(f"{each}/model.safetensors") for each in (model, tmp_path))
    moved = [name for name in before if not torch.equal(before[name], after[name])]
    assert moved == ["model.layers.0.self_attn.v_proj.weight"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("env.arguments.max_turns=1", "does not score in full"),
        ("tokens={prompt: 100, response: 100}", "and `tokens` allow 200"),
        ("rollouts=8", "samples nothing"),
        ("settings.max_steps=3", "follows from the rest"),
        ("settings.per_device_train_batch_size=2", "do not divide"),
    ],
)
def test_a_mistake_is_refused(model, tmp_path, change, message):
    with pytest.raises(UsageError, match=message):
        train_here(recipe_for(model, tmp_path, "steps=12", change))


def test_it_takes_a_template_that_marks_no_replies(tmp_path):
    """TRL's `assistant_only_loss` refuses granite's."""
    from transformers import AutoTokenizer

    from harness_gym.training.plan import TrainingPlan
    from harness_gym.training.trl.sft import demonstrations

    granite = "ibm-granite/granite-4.0-350m"
    recipe = recipe_for(granite, tmp_path, "chat_template=null", "steps=1")
    assert check_recipe(recipe)
    ((row,),) = (each["segments"] for each in demonstrations(TrainingPlan.of(recipe)))
    taught = AutoTokenizer.from_pretrained(granite).decode([n for n in row["labels"] if n >= 0])
    assert taught.count("<tool_call>") == 1 and taught.endswith("<|end_of_text|>")
    assert "<|start_of_role|>" not in taught


def test_a_killed_experiment_goes_on_from_its_checkpoint(model, tmp_path):
    changes = [f"model={model}", "lora=null", "steps=60", "settings.save_steps=10", *TINY]
    changes += ["tokens.reply=2", "settings.logging_steps=1"]
    words = [sys.executable, "-m", "harness_gym", "experiment", "cpu", "--out", tmp_path, "seeds=1"]
    words += [f"changes.{change}" for change in changes] + ["--arm", "the array"]
    words += ["evaluation={drop: null, tests: {held out: null, unseen: null, base: {budget: 2}}}"]
    run = tmp_path / "the-array/seed-0"
    with subprocess.Popen(words) as first:
        assert eventually((run / "training/checkpoint-10/trainer_state.json").exists, 200)
        os.kill(first.pid, signal.SIGKILL)
    assert subprocess.run(words, timeout=300).returncode == 0
    log = (run / "log.txt").read_text()
    steps = [int(line[5:].split("/")[0]) for line in log.splitlines() if line.startswith("step ")]
    assert steps.count(10) == steps.count(60) == 1
    assert sorted(set(steps)) == list(range(1, 61)) and len(steps) <= 70

    unbroken = load_recipe("sft-cpu", [*changes, f"out={tmp_path / 'unbroken'}"])
    torch.testing.assert_close(weights(train_here(unbroken)), weights(run / "training"))
