from dataclasses import replace

import pytest

from harness_gym.training.memory import GIB, Workload, check_fit, estimate_memory
from harness_gym.training.recipe import bundled_recipes, load_recipe
from harness_space import UsageError
from support.recipe_memory import QWEN_4B

WHOLE = Workload(tokens=40_960, window=40_960, vllm_share=0.4)
LORA = replace(WHOLE, weight_bytes=2, lora_rank=32)


def fit(work):
    return check_fit(QWEN_4B, work, 80 * GIB)


@pytest.mark.parametrize("name", bundled_recipes())
def test_every_recipe_says_what_it_is_for(name):
    recipe = load_recipe(name)
    assert (recipe.hardware is None) == bool(recipe.settings.get("use_cpu"))


def test_adam_in_float32_takes_sixteen_bytes_a_weight():
    parts = estimate_memory(QWEN_4B, WHOLE).parts
    assert parts["weights"] + parts["gradients"] + parts["optimizer"] == 16 * QWEN_4B.parameters


@pytest.mark.parametrize(
    ("work", "says"),
    [
        (WHOLE, "will not fit.*optimizer 30.0"),
        (replace(LORA, tokens=163_840), "will not fit"),
        (replace(LORA, checkpoints_activations=False), "will not fit"),
        (replace(LORA, vllm_share=0.9), "will not fit.*vLLM 72.0"),
        (replace(LORA, vllm_share=0.1), "vLLM needs 15.1 GiB.*gives it 8.0"),
        (replace(LORA, vllm_share=0, sampled_at_once=128), "will not fit.*sampling"),
    ],
)
def test_a_run_that_cannot_fit_is_refused_with_its_parts(work, says):
    with pytest.raises(UsageError, match=says):
        fit(work)


@pytest.mark.parametrize("work", [LORA, replace(WHOLE, shards=4)])
def test_lora_or_more_gpus_make_it_fit(work):
    assert fit(work).startswith("Each GPU needs about")
