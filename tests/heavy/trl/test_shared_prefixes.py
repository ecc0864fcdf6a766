"""An update that shares prefixes and skips episodes, against one plain pass for each episode."""

import random
import runpy
from pathlib import Path

import pytest

from harness_gym.training import Sample
from harness_gym.training.recipe import Lora
from support.tiny_model import save_tiny_model

pytestmark = pytest.mark.heavy
pytest.importorskip("trl")
torch = pytest.importorskip("torch")

from torch.nn.utils import parameters_to_vector, vector_to_parameters  # noqa: E402
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer  # noqa: E402
from trl import GRPOTrainer  # noqa: E402

from harness_gym.training.trl.batch import Segment  # noqa: E402
from harness_gym.training.trl.launch import lora_config  # noqa: E402
from harness_gym.training.trl.tree_attention import SHARING_MODELS  # noqa: E402

scripted_trainer = runpy.run_path(Path(__file__).with_name("scripted_trainer.py"))[
    "scripted_trainer"
]
SMALL = {
    **{"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 8},
    **{"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.2},
    **{"pad_token_id": None, "bos_token_id": None, "eos_token_id": 1},
    "max_position_embeddings": 512,
}
NO_MAMBA = {"layer_types": ["attention"] * 2, "position_embedding_type": "rope", "mamba_n_heads": 4}
OWN = {
    "granitemoehybrid": {"num_local_experts": 0, "shared_intermediate_size": 32, **NO_MAMBA},
    "mistral": {"sliding_window": None},
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
}


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return AutoTokenizer.from_pretrained(save_tiny_model(tmp_path_factory.mktemp("model")))


def episodes(flat_only=False):
    """Two groups of two-turn episodes, with twins and late forks, and then a flat group."""
    draw = random.Random(0)

    def tokens(count):
        return draw.choices(range(5, 90), k=count)

    system, found = tokens(9), []
    for advantages in ([1.5, -0.5, -0.5, -0.7, 0.2], [1, -1, 0, 0.3, -0.3], [0] * 5):
        prompt, first, other = system + tokens(20), tokens(12), tokens(7)
        responses = [first, first, first[:10] + tokens(4), first[:4], other]
        for response, advantage in zip(responses, advantages, strict=True):
            mask = [int(not 4 <= n < 6) for n in range(len(response))]
            logprobs = [-draw.uniform(4, 7) for _ in response]
            found.append((Sample(prompt, response, mask, logprobs), float(advantage)))
    return found[-5:] if flat_only else found


def trainer_of(tokenizer, out, kind="llama", shape=None, lora=False, **settings):
    torch.manual_seed(0)
    sizes = SMALL | OWN.get(kind, {}) | (shape or {})
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), **sizes)
    AutoModelForCausalLM.from_config(config).save_pretrained(out)
    options = {"processing_class": tokenizer, "micro_batch_tokens": 100}
    options["peft_config"] = lora_config(Lora(rank=2)) if lora else None
    trainer = scripted_trainer(str(out), out, options=options, **settings)
    with torch.no_grad():
        # The model then differs from its reference, and both halves of an adapter get a gradient.
        for weights in trainer.model.parameters():
            weights += 0.02 * torch.randn_like(weights) * weights.requires_grad
    trainer.callback_handler.callbacks[-1]._after_step = lambda: None
    return trainer


def gradients(trainer, batch):
    """Ours, and that of TRL's own loss with a pass for each episode."""
    plain = trainer.model
    before = parameters_to_vector(plain.parameters()).detach()
    trainer._generate_and_score_completions = lambda _: trainer._numbered(
        [Segment(*each) for each in batch]
    )
    trainer.train()
    ours = before - parameters_to_vector(plain.parameters()).detach()
    vector_to_parameters(before, plain.parameters())

    trainer.__class__, trainer.current_gradient_accumulation_steps = PlainTrainer, 4
    trainer.model.train()
    for sample, advantage in batch:
        prompt, response = torch.tensor([sample.prompt_ids]), torch.tensor([sample.response_ids])
        inputs = {
            **{"prompt_ids": prompt, "prompt_mask": torch.ones_like(prompt)},
            **{"completion_ids": response, "completion_mask": torch.tensor([sample.loss_mask])},
            "advantages": torch.tensor([advantage]),
            "sampling_per_token_logps": torch.tensor([sample.logprobs]),
            "num_items_in_batch": torch.tensor(sum(each.policy_tokens for each, _ in batch)),
        }
        ids = torch.cat([prompt, response], dim=1)
        if trainer.beta:
            reference = AutoModelForCausalLM.from_pretrained(trainer.args.output_dir)
            inputs["ref_per_token_logps"] = logprobs_of(reference, ids, response.shape[1]).detach()
        trainer._compute_loss(plain, inputs).backward()
    theirs = [torch.zeros_like(w) if w.grad is None else w.grad for w in plain.parameters()]
    return ours, torch.cat([each.flatten() for each in theirs])


def logprobs_of(model, ids, count):
    logits = type(model).forward(model, input_ids=ids).logits[:, -count - 1 : -1]
    return logits.float().log_softmax(-1).gather(2, ids[:, -count:, None])[..., 0]


class PlainTrainer(GRPOTrainer):
    def _get_per_token_logps_and_entropies(self, model, ids, _, count, **__):
        logprobs = logprobs_of(model, ids, count)
        return logprobs, torch.zeros_like(logprobs), None


def difference(ours, theirs):
    assert theirs.norm() > 1e-3
    return (ours - theirs).norm() / theirs.norm()


def tokens_run(trainer):
    return sum(len(row) for each in trainer.passes for row in each.layout.rows)


@pytest.mark.parametrize("kind", SHARING_MODELS)
def test_each_listed_model_shares_prefixes_and_keeps_its_gradient(tokenizer, tmp_path, kind):
    no_router_loss = {"router_aux_loss_coef": 0.0}
    trainer = trainer_of(tokenizer, tmp_path, kind, **no_router_loss)
    assert difference(*gradients(trainer, episodes())) < 1e-4
    assert tokens_run(trainer) < sum(len(s.prompt_ids + s.response_ids) for s, _ in episodes()) / 4


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("mistral", {"sliding_window": 8}),
        ("gemma2", {}),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
    ],
)
def test_other_models_get_a_row_for_each_episode(tokenizer, tmp_path, kind, shape):
    trainer = trainer_of(tokenizer, tmp_path, kind, shape)
    assert not trainer.shares_prefixes
    assert difference(*gradients(trainer, episodes())) < 1e-4


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({"lora": True}, 1e-4),
        ({"lora": True, "beta": 0.5}, 1e-4),
        ({"beta": 0.5, "activation_checkpointing": False}, 1e-4),
        ({"loss_type": "cispo", "importance_sampling_level": "sequence"}, 1e-4),
        ({"lora": True, "bf16": True}, 0.1),
    ],
)
def test_the_gradient_is_the_same_under(tokenizer, tmp_path, settings, tolerance):
    trainer = trainer_of(tokenizer, tmp_path, **settings)
    assert difference(*gradients(trainer, episodes())) < tolerance


def test_each_episode_keeps_its_own_importance_weights(tokenizer, tmp_path):
    def found(is_corrected):
        trainer = trainer_of(tokenizer, tmp_path, vllm_importance_sampling_mode="token_truncate")
        trainer.use_vllm, trainer.vllm_importance_sampling_correction = True, is_corrected
        return gradients(trainer, episodes())

    ours, theirs = found(True)
    assert difference(ours, theirs) < 1e-4
    assert difference(ours, found(False)[1]) > 0.1


def test_a_flat_batch_is_not_run_and_logs_no_entropy(tokenizer, tmp_path):
    trainer = trainer_of(tokenizer, tmp_path)
    ours, _ = gradients(trainer, episodes(flat_only=True))
    assert not ours.any()
    assert tokens_run(trainer) == 2
    assert "entropy" not in trainer.state.log_history[0]


def test_a_flat_batch_is_run_for_its_kl_term(tokenizer, tmp_path):
    trainer = trainer_of(tokenizer, tmp_path, beta=0.5)
    assert difference(*gradients(trainer, episodes(flat_only=True))) < 1e-3


def test_a_gpus_way_of_attending_gives_the_same_gradient(tokenizer, tmp_path, monkeypatch):
    from harness_gym.training.trl import tree_attention as module

    attend = module._attend
    monkeypatch.setattr(module, "_whole_mask", module.causal_lower_right)
    monkeypatch.setattr(
        module, "_attend", lambda _, *a, **k: attend(module._without_a_mask, *a, **k)
    )
    assert difference(*gradients(trainer_of(tokenizer, tmp_path), episodes())) < 1e-4
