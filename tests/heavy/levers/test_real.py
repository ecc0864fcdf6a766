"""The levers with real Stable-Baselines3, real DSPy and a real small model."""

import json
import socket

import pytest

from harness_gym.controllers import load_controller
from harness_gym.controllers.levers import STATIC, Levers, compile_static, read_log
from harness_gym.rollouts import CollectionError
from support.clerk import FAMILY, TRAINING, clerk, no_time, task_of
from support.in_process import run_command
from support.small_tasks import QUESTION, write_lines

pytestmark = pytest.mark.heavy
ID = "HarnessLevers-CRM-v0"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def offline_dspy(monkeypatch, tmp_path):
    attempts = []

    def refuse(*arguments, **options):
        attempts.append(arguments)
        raise OSError("this test has no network")

    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    monkeypatch.setenv("DSPY_CACHEDIR", str(tmp_path / "dspy"))
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    pytest.importorskip("dspy")
    yield
    assert attempts == []


def test_dspy_keeps_the_first_four_wins(make, offline_dspy, tmp_path):
    def cannot_remove(observation):
        removes = FAMILY.profile(task_of(observation)).subtype in ("merge", "delete")
        return "I cannot." if removes else clerk(observation)

    baseline, records = compile_static(make(ID, policy=cannot_remove))
    wins = [record.task for record in records if record.score == 1]
    assert [each.task for each in baseline.demonstrations] == wins
    assert len(wins) == 4 < len(records) < 32
    assert {record.task for record in records} <= set(TRAINING)
    decision = load_controller(baseline.save(tmp_path / "static.json")).choose("Add Ann")
    assert decision.levers == STATIC
    assert decision.instructions.count("Called search_contacts") == 4


def test_a_dead_model_compiles_no_baseline(make, offline_dspy):
    with pytest.raises(CollectionError, match="ZeroDivisionError"):
        compile_static(make(ID, policy=lambda observation: 1 / 0))


def test_ppo_learns_to_allow_tools_and_enough_steps(make):
    stable_baselines3 = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.env_checker import check_env

    env = make(ID, policy=clerk, clock=no_time)
    check_env(env)
    agent = stable_baselines3.PPO(
        "MlpPolicy", env, n_steps=128, batch_size=64, learning_rate=3e-3, seed=0, device="cpu"
    ).learn(1024)
    wins = []
    for _ in range(64):
        action, _ = agent.predict(env.reset()[0])
        wins.append(env.step(action)[4]["terms"]["success"])
    # Random levers win two times in three.
    assert sum(wins) / len(wins) > 0.85


def test_smollm2_goes_through_compile_train_and_eval(tmp_path, capsys, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.setenv("DSPY_CACHEDIR", str(tmp_path / "dspy"))
    monkeypatch.chdir(tmp_path)
    write_lines(
        tmp_path / "tasks.jsonl", [{**QUESTION, "_id": f"q{n}", "id": f"q{n}"} for n in range(5)]
    )
    flags = (
        f"--env HarnessLevers-HotpotQA-v0 --tasks tasks.jsonl --local --model {MODEL} "
        "--chat-template chatml --temperature 0 --max-tokens 4"
    )
    for line in (
        f"levers compile {flags} --limit 1 --out static.json",
        f"levers train {flags} --baseline static.json --budget 5 --confirm-pairs 1 --out run",
        f"levers eval run {flags} --out test",
    ):
        code, said, error = run_command(capsys, line)
        assert code == 0, error
        with capsys.disabled():
            print(said)
    result, rows = json.loads((tmp_path / "run/tuning.json").read_text()), read_log("run")
    assert (result["unscored"], result["scripted"], result["improved"]) == (0, False, False)
    assert len(rows) == result["episodes"] >= 4
    assert all(row["tokens"] > 50 and not row["tokens_estimated"] for row in rows)
    assert {row["model"] for row in rows} == {MODEL}
    assert load_controller("run").choose("Who?").levers == Levers.of(result["best"])
    assert (tmp_path / "test/report.html").exists()
