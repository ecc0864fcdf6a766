import copy

import pytest

pytestmark = pytest.mark.heavy
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


@pytest.mark.parametrize(("kind", "window"), [("llama", None), ("mistral", 100), ("granite", None)])
@pytest.mark.parametrize(("padding", "cached"), [(0, 0), (7, 0), (7, 30), (0, 599), (7, 599)])
def test_it_is_as_near_to_float32_as_torchs_kernel(kind, window, padding, cached):
    from harness_gym.policies.cpu_attention import use_cpu_attention

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "vocab_size": 50}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
    more = {"sliding_window": window} if window else {}
    config = transformers.AutoConfig.for_model(
        kind, initializer_range=0.2, **sizes, **heads, **more
    )
    exact = transformers.AutoModelForCausalLM.from_config(config)
    ids, mask = torch.randint(50, (2, 600)), torch.ones(2, 600, dtype=torch.long)
    mask[0, :padding] = 0

    def figures(model):
        cache = transformers.DynamicCache()
        if cached:
            model(ids[:, :cached], mask[:, :cached], None, cache)
        logits = model(ids[:, cached:], mask, None, cache).logits[:, -500:].float()
        logits.square().mean().backward()
        return logits, model.model.layers[0].self_attn.k_proj.weight.grad.float()

    theirs, ours = (copy.deepcopy(exact).bfloat16() for _ in range(2))
    use_cpu_attention(ours)
    assert ours.config._attn_implementation != "sdpa"
    for truth, rough, own in zip(*map(figures, (exact, theirs, ours)), strict=True):
        assert not torch.equal(own, rough)
        assert (own - truth).norm() < 2 * (rough - truth).norm()


def test_tokens_are_drawn_as_often_as_they_are_likely():
    from harness_gym.policies.decoders import _drawn

    torch.manual_seed(0)
    chances = torch.tensor([0, 0.7, 0, 0.05, 0.25, 0])
    counts = _drawn(chances.log().expand(40_000, -1))[:, 0].bincount(minlength=6)
    torch.testing.assert_close(counts / 40_000, chances, atol=0.01, rtol=0)
    assert not counts[chances == 0].any()


@pytest.mark.parametrize("layer", [0, 1])
def test_a_window_on_a_buffer_is_read_as_its_copy_is(layer):
    from harness_gym.policies.cpu_attention import _attention

    torch.manual_seed(0)
    key, value = torch.randn(2, 2, 3, 2, 50, 8).bfloat16()[layer, :, :, :, 5:40]
    query, mask = torch.randn(3, 4, 1, 8).bfloat16(), torch.rand(3, 1, 1, 35) > 0.3
    copied = _attention(None, query, key.contiguous(), value.contiguous(), mask)[0]
    torch.testing.assert_close(_attention(None, query, key, value, mask)[0], copied)
