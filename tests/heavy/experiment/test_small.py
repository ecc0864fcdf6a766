"""The bundled small experiment, from its warm start to its table, on a tiny model."""

import os
import subprocess
import sys

import pytest

from harness_gym.experiment.result import ExperimentResult
from harness_gym.report.curves import Curves
from harness_gym.rollouts import read_records
from support.tiny_model import save_tiny_model

pytestmark = pytest.mark.heavy
pytest.importorskip("trl")
torch = pytest.importorskip("torch")

FEW = "{per_operation: 5, max_turns: 1}"
TOY = [
    "seeds=2",
    f"changes={{steps: 1, tasks_per_step: 2, rollouts: 2, env: {{arguments: {FEW}}}}}",
    # The tiny model has a token for each byte.
    "changes.tokens={prompt: 12000, reply: 2}",
    "changes.validation={episodes: 2, every: 1}",
    # A random model solves nothing, so only the entropy bonus gives it a gradient.
    "changes.settings={use_cpu: true, bf16: false, entropy_coef: 0.1, learning_rate: 0.01}",
    "warm_start={episodes: 2, env: {arguments: {per_operation: 5}}}",
    "warm_start.settings={per_device_train_batch_size: 1, warmup_steps: 0}",
    "arms.the array.lora.rank=2",
    f"evaluation.arguments={FEW}",
    *(f"evaluation.tests.{name}.budget=2" for name in ("held out", "base", "unseen")),
]
ARMS = ["warm start only", "one harness", "18 at random", "the array", "randomized"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiment")
    model = save_tiny_model(folder / "model")

    def run(*more):
        command = [sys.executable, "-m", "harness_gym", "experiment", "small", *TOY]
        return subprocess.run(
            [*command, f"changes.model={model}", "--out", folder / "out", *more],
            env={**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"},
            capture_output=True,
            text=True,
            timeout=900,
        )

    run.out, run.model = folder / "out", folder / "model"
    return run


def weights(folder):
    from safetensors.torch import load_file

    return torch.cat([each.flatten() for each in load_file(folder / "model.safetensors").values()])


def test_it_runs_in_parts_resumes_and_ends_in_one_table(run):
    # As on a machine of its own: one run, with LoRA, in two processes.
    first = run("--arm", "the array", "--seed", "1", "--processes", "2")
    assert first.returncode == 0, first.stderr
    assert "unfinished: 1 of its 10 runs" in first.stdout
    training = run.out / "the-array/seed-1/training"
    assert (
        torch.load(
            training / "adapter/training_args.bin", weights_only=False
        ).distributed_state.num_processes
        == 2
    )
    assert [(p.validation, p.episodes) for p in Curves.read(training).points] == [
        (False, 4),
        (True, 2),
    ]
    written = (training / "model.safetensors").stat().st_mtime_ns

    rest = run()
    assert rest.returncode == 0, rest.stderr
    assert "warm start has begun" not in rest.stderr
    assert (training / "model.safetensors").stat().st_mtime_ns == written
    results = ExperimentResult.model_validate_json((run.out / "results.json").read_text())
    assert [(each.arm, each.seed) for each in results.runs] == [
        (a, s) for s in (0, 1) for a in ARMS
    ]
    assert results.text() in rest.stdout
    assert (run.out / "plot.png").read_bytes().startswith(b"\x89PNG")

    warm = weights(run.out / "warm-start")
    assert not torch.equal(warm, weights(run.model))
    for trained in run.out.glob("*/seed-*/training"):
        assert 0 < (weights(trained) - warm).abs().max() < 0.1
        assert not list(trained.glob("checkpoint-*"))
    assert len(list(run.out.glob("*/seed-*/training"))) == 8
    for test in ("held-out", "base", "unseen"):
        played = [list(read_records(each)) for each in run.out.glob(f"*/seed-*/tests/{test}")]
        assert len(played) == 10
        assert len({frozenset((r.task, r.harness, r.seed) for r in each) for each in played}) == 1
        assert len({each[0].settings["policy"]["model"] for each in played}) == 9

    changed = run("changes.steps=2")
    assert changed.returncode == 2
    assert "steps was 1 and is now 2" in changed.stderr
