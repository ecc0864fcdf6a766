from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_gym.training.fitting import check_fit
from harness_gym.training.memory import GIB, Workload, estimate_memory
from harness_gym.training.micro_batches import micro_batch_sizes, padded_width
from harness_gym.training.recipe import bundled_recipes, load_recipe
from harness_space import UsageError
from support.recipe_memory import QWEN_4B

WHOLE = Workload(tokens=40_960, window=40_960, vllm_share=0.4)
LORA = replace(WHOLE, weight_bytes=2, lora_rank=32)


def fit(work):
    return check_fit(load_recipe("trl-grpo"), QWEN_4B, work, 80 * GIB)


@pytest.mark.parametrize("name", bundled_recipes())
def test_every_recipe_says_what_it_is_for(name):
    assert load_recipe(name).hardware is not None


def test_adam_in_float32_takes_sixteen_bytes_a_weight():
    parts = estimate_memory(QWEN_4B, WHOLE).parts
    assert parts["weights"] + parts["gradients"] + parts["optimizer"] == 16 * QWEN_4B.parameters


@pytest.mark.parametrize(
    ("work", "cure", "cured"),
    [
        (WHOLE, "lora.rank=32", LORA),
        (WHOLE, "hardware.gpus=4", replace(WHOLE, shards=4)),
        (replace(LORA, tokens=163_840), "tokens.micro_batch=40960", LORA),
        (replace(LORA, checkpoints_activations=False), "activation_checkpointing=true", LORA),
        (replace(LORA, vllm_share=0.9), "utilization=0.2", replace(LORA, vllm_share=0.2)),
        (replace(LORA, vllm_share=0.1), "utilization=0.2", replace(LORA, vllm_share=0.2)),
        (replace(LORA, vllm_share=0, sampled_at_once=128), "use_vllm=true", LORA),
    ],
)
def test_a_refusal_names_a_setting_with_which_it_fits(work, cure, cured):
    with pytest.raises(UsageError, match=cure):
        fit(work)
    assert fit(cured).startswith("Each GPU needs about")


def test_it_says_when_no_one_setting_is_enough():
    huge = replace(QWEN_4B, parameters=70 * 10**9)
    with pytest.raises(UsageError, match="No one setting is enough"):
        check_fit(load_recipe("trl-grpo"), huge, WHOLE, 80 * GIB)


@given(st.data(), st.integers(1, 500), st.sampled_from([None, 8]))
def test_no_process_has_a_micro_batch_over_the_bound(data, most, multiple):
    rows = data.draw(st.integers(1, 12))
    own = st.lists(st.integers(1, 200), min_size=rows, max_size=rows)
    lengths = data.draw(st.lists(own, min_size=1, max_size=3))
    sizes = micro_batch_sizes(lengths, most, multiple)
    assert sum(sizes) == rows
    for left in (sorted(each, reverse=True) for each in lengths):
        for size in sizes:
            assert size == 1 or size * padded_width(left[0], multiple) <= most
            del left[:size]
