"""Stable-Baselines3 drives the env, torch agrees with our network, and a real model is played."""

import json

import numpy as np
import pytest

from harness_gym.controllers import load_controller
from harness_gym.controllers.mdp import ACTIONS
from harness_gym.controllers.mdp.network import Adam, Network
from harness_gym.rollouts import read_records
from support.drafting import improves_after_a_check
from support.in_process import run_command
from support.small_tasks import QUESTION, write_lines

pytestmark = pytest.mark.heavy
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_ppo_learns_to_check_and_revise_for_a_scripted_model(make):
    baselines = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.env_checker import check_env
    from stable_baselines3.common.evaluation import evaluate_policy

    env = make("HarnessMDP-CRM-v1", tasks="crm:train", policy=improves_after_a_check)
    check_env(env)
    learner = baselines.PPO("MlpPolicy", env, n_steps=256, learning_rate=2e-3, seed=0, device="cpu")
    held_out = make("HarnessMDP-CRM-v1", tasks="crm:test", policy=improves_after_a_check)
    held_out.reset(seed=0)

    def reward():
        return evaluate_policy(learner, held_out, 60, deterministic=False, warn=False)[0]

    before = reward()
    learner.learn(3072)
    after = reward()
    print(f"PPO with a scripted model: {before:.2f} before, {after:.2f} after")
    assert after > max(0.8, before + 0.3)


def test_training_steps_match_torch():
    torch = pytest.importorskip("torch")
    generator = np.random.default_rng(0)
    ours = Network.random(generator)
    theirs = [torch.tensor(values, requires_grad=True) for values in ours.parameters]
    our_adam, their_adam = Adam(ours.parameters, 1e-3), torch.optim.Adam(theirs, 1e-3)
    for _ in range(20):
        batch = generator.random((32, 17)), generator.integers(7, size=32), generator.random(32)
        our_adam.step(ours.loss_and_gradients(*batch)[1])
        features, actions, weights = map(torch.tensor, batch)
        logits = torch.relu(features @ theirs[0] + theirs[1]) @ theirs[2] + theirs[3]
        policy = torch.distributions.Categorical(logits=logits)
        their_adam.zero_grad()
        (-(weights * policy.log_prob(actions)).mean() - 0.01 * policy.entropy().mean()).backward()
        their_adam.step()
    for mine, reference in zip(ours.parameters, theirs, strict=True):
        np.testing.assert_allclose(mine, reference.detach().numpy(), atol=1e-9)


def test_smollm2_goes_through_the_whole_pipeline(tmp_path, capsys):
    pytest.importorskip("transformers")
    questions = [{**QUESTION, "_id": f"q{number}"} for number in range(5)]
    tasks, run = write_lines(tmp_path / "tasks.jsonl", questions), tmp_path / "run"
    model = f"--local --model {MODEL} --temperature 0 --max-tokens 8 --concurrency 1"
    for command in (
        f"collect --env HarnessMDP-HotpotQA-v0 --tasks {tasks} {model} --out {run} "
        "--limit 2 --runs 2 --max-steps 5 --partial-credit",
        f"train {run} --seeds 1 --epochs 200",
        f"evaluate {run} {model} --runs 1",
    ):
        code, said, error = run_command(capsys, f"mdp {command}")
        assert code == 0, error
    print(said)
    summary = json.loads((run / "summary.json").read_text())
    assert (summary["episodes"], summary["unscored"], summary["scripted"]) == (4, 0, False)
    assert summary["tokens"]["prompt"] > summary["tokens"]["completion"] > 0
    assert {each["verdict"] for each in summary["mdp"]["comparisons"]} == {"too few tasks"}
    steps = [step for record in read_records(run / "buffer.jsonl") for step in record.steps]
    assert steps and all(step.reply["content"] and step.sampling["logprobs"] for step in steps)
    assert load_controller(run).choose(seed=0) in ACTIONS[:4]
