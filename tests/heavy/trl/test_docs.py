"""Runs the examples in docs/training.md."""

from pathlib import Path

import pytest

from harness_gym.envs import HarnessEnv
from harness_gym.policies import TransformersPolicy
from harness_gym.schedule import Schedule
from support import pages
from support.ladder import COMPACTING, Ladder, ladder_number, spelt_out
from support.tiny_model import save_tiny_model

pytestmark = pytest.mark.heavy
pytest.importorskip("trl")
torch = pytest.importorskip("torch")

PAGE = Path(__file__).parents[3] / "docs" / "training.md"


@pytest.fixture(scope="module")
def examples():
    names = {}
    for code in pages.examples(PAGE):
        exec(code, names)
    return names


def test_the_trl_example_trains(examples, tmp_path):
    settings = {"use_cpu": True, "bf16": False, "max_completion_length": 2, "logging_steps": 1}
    model = save_tiny_model(tmp_path / "model")
    # A reply that is cut off is no answer, so a random model has to be made to stop.
    stop = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(model).eos_token_id
    settings["generation_kwargs"] = {"sequence_bias": [[[stop], 100.0]]}
    trainer = examples["train_with_trl"](model, str(tmp_path / "out"), steps=1, **settings)
    assert trainer.state.log_history[0]["harness/ends/answer"] == 1


def test_the_plain_loop_gives_the_gradient_of_each_turn_taken_alone(examples, tmp_path):
    turns = []

    class Scripted(TransformersPolicy):
        def _sample(self, prompt_ids, most):
            turns.append((prompt_ids, reply := spelt_out(self.tokenizer)))
            return reply, [0.0] * len(reply)

    policy = Scripted(save_tiny_model(tmp_path))
    env = HarnessEnv(Ladder, harnesses=COMPACTING, heights=(1, 7, 1, 1))
    examples["train_plainly"](env, policy, policy.model, Schedule(env, 1, 1), rollouts=4)

    network, advantages = TransformersPolicy(tmp_path).model, {0: 1, 1: -1, 2: 0}
    scored = [(ladder_number(policy.tokenizer, p), p, reply) for p, reply in turns[:-1]]
    tokens = sum(len(reply) for _, _, reply in scored)
    for number, prompt, reply in scored:
        logits = network(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
        logprob = logits.log_softmax(-1)[range(len(reply)), reply].sum()
        (-advantages[number] * logprob / tokens).backward()
    trained, expected = policy.model.lm_head.weight, network.lm_head.weight
    assert expected.grad.abs().max() > 0.01
    assert torch.allclose(trained.grad, expected.grad, atol=1e-4)
    assert not torch.equal(trained, expected)
