"""Batched sampling gives what a plain pass over each sequence alone gives."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness_gym.policies import TransformersPolicy
from harness_gym.rollouts import Job, collect
from support.tally import tally_env
from support.tiny_model import save_tiny_model

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.heavy

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIZES = {
    **{"vocab_size": 260, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2},
    **{"initializer_range": 0.3, "bos_token_id": None, "eos_token_id": 258, "pad_token_id": 259},
}
GROUPED = {"num_key_value_heads": 1, "intermediate_size": 16, "head_dim": 8}
STRETCHED = {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 100.0}


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return transformers.AutoTokenizer.from_pretrained(save_tiny_model(tmp_path_factory.mktemp("m")))


def random_model(kind="llama", **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES, **(settings or GROUPED))
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@contextmanager
def passes_of(model):
    """The rows and tokens of each forward pass."""
    shapes = []
    embeddings = model.get_input_embeddings()
    with embeddings.register_forward_hook(lambda _, given, __: shapes.append(given[0].shape)):
        yield shapes


def plain_logprobs(model, prompt, reply, temperature=1.0):
    with torch.no_grad():
        logits = model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
    return (logits / temperature).log_softmax(-1)[range(len(reply)), reply].tolist()


def converse(policy, seed):
    """Three turns after a prefix that others share in part, each of a length of its own."""
    rng, turns = random.Random(seed), []
    ids = list(range(50, 50 + 40 * (seed % 3)))
    for _ in range(3):
        ids = ids + rng.choices(range(250), k=rng.choice([1, 2, 9, 60]))
        reply, logprobs = policy._sample(ids, rng.randint(1, 12))
        turns.append((ids, reply, logprobs))
        ids = ids + reply
    return turns


def assert_all_plain(policy, threads=6):
    with ThreadPoolExecutor(threads) as pool, passes_of(policy.model) as shapes:
        turns = [turn for each in pool.map(converse, [policy] * 9, range(9)) for turn in each]
    for prompt, reply, logprobs in turns:
        expected = plain_logprobs(policy.model, prompt, reply, policy.temperature)
        assert logprobs == pytest.approx(expected, abs=1e-3)
    return max(rows for rows, _ in shapes)


@pytest.mark.parametrize(
    ("kind", "settings", "is_batched"),
    [
        ("qwen3", GROUPED, True),
        ("gpt2", {"n_inner": 16}, True),
        ("mistral", {**GROUPED, "sliding_window": 7}, True),
        ("gemma3_text", {**GROUPED, "sliding_window": 7, "sliding_window_pattern": 2}, True),
        ("lfm2", {**GROUPED, "layer_types": ["conv", "full_attention"]}, True),
        ("llama", {**GROUPED, "rope_parameters": STRETCHED}, False),
        ("bloom", {"use_cache": True}, False),
    ],
)
def test_every_kind_of_model_samples_from_its_own_distribution(
    tokenizer, kind, settings, is_batched
):
    policy = TransformersPolicy(random_model(kind, **settings), tokenizer, temperature=0.7)
    assert (assert_all_plain(policy) > 1) == is_batched


@pytest.mark.parametrize(("tokens", "most_rows"), [(0, 1), (200, 6)])
def test_a_small_cache_narrows_the_batch_and_changes_no_result(tokenizer, tokens, most_rows):
    policy = TransformersPolicy(random_model(), tokenizer, cache_bytes=tokens * 2 * 2 * 8 * 4)
    assert assert_all_plain(policy) <= most_rows


def test_long_prompts_and_replies_outgrow_the_buffer(tokenizer, monkeypatch):
    monkeypatch.setattr("harness_gym.policies.decoders._TOKENS_A_PASS", 16)
    monkeypatch.setattr("harness_gym.policies.key_values._SPARE_TOKENS", 2)
    assert assert_all_plain(TransformersPolicy(random_model(), tokenizer)) > 1


def test_nothing_is_reused_after_training_or_a_change_of_adapter(tokenizer):
    peft = pytest.importorskip("peft")
    lora = peft.LoraConfig(target_modules=["k_proj", "v_proj"], init_lora_weights=False)
    model, prompt = peft.get_peft_model(random_model(), lora).train(), list(range(100))
    policy = TransformersPolicy(model, tokenizer)

    def tokens_run():
        with passes_of(model) as shapes:
            reply, logprobs = policy._sample(prompt, 2)
        assert logprobs == pytest.approx(plain_logprobs(model, prompt, reply), abs=1e-3)
        return sum(rows * tokens for rows, tokens in shapes)

    assert tokens_run() > 100
    assert tokens_run() < 10
    model.base_model.model.model.layers[0].mlp.up_proj.weight.data.mul_(1.01)
    assert tokens_run() > 100
    with model.disable_adapter():
        assert tokens_run() > 100
    assert model.training


def test_packed_weights_follow_the_model_and_leave_it_as_it_was(tokenizer):
    from harness_gym.policies.cpu_attention import has_fast_bfloat16

    if not has_fast_bfloat16():
        pytest.skip("this CPU has no bfloat16")
    model, prompt = random_model(attention_bias=True, **GROUPED).bfloat16(), list(range(30))
    model.model.layers[0].self_attn.o_proj.bias.data.normal_()
    policy = TransformersPolicy(model, tokenizer)
    for _ in range(2):
        reply, logprobs = policy._sample(prompt, 8)
        assert len(policy._batcher._decoder._packed._weights) == 15
        assert logprobs == pytest.approx(plain_logprobs(model, prompt, reply), abs=0.15)
        model.lm_head.weight.data.neg_()
    model(torch.tensor([prompt])).logits.sum().backward()
    assert model.lm_head.weight.grad.any()


def test_top_p_keeps_to_the_nucleus(tokenizer):
    model, prompt = random_model(), [5, 6, 7]
    shares = model(torch.tensor([prompt])).logits[0, -1].softmax(-1).sort(descending=True)
    policy = TransformersPolicy(model, tokenizer, top_p=shares.values[:2].sum().item() - 1e-4)
    drawn = {policy._sample(prompt, 1)[0][0] for _ in range(40)}
    assert drawn == set(shares.indices[:2].tolist())


def test_smollm_plays_episodes_side_by_side_as_it_would_alone():
    policy = TransformersPolicy(SMOL, max_new_tokens=6, temperature=0, chat_template="chatml")
    jobs = [Job(f"t{number}", "S0T0O0C0W0", 0) for number in range(3)]
    with passes_of(policy.model) as shapes:
        records = list(collect(tally_env, policy, jobs, env_kwargs={"max_turns": 2}))
    steps = [step.sampling for record in records for step in record.steps]
    assert max(rows for rows, _ in shapes) == 3
    asked = sum(len(step["prompt_ids"]) for step in steps)
    assert sum(rows * tokens for rows, tokens in shapes) < asked / 2
    for record in records:
        last = record.steps[-1].sampling
        prompt, reply = torch.tensor([last["prompt_ids"]]), last["completion_ids"]
        alone = policy.model.generate(prompt, max_new_tokens=6, do_sample=False)
        assert alone[0, prompt.shape[1] :].tolist() == reply
