"""The recipes' token budgets, against the longest prompts that we have."""

import os
from itertools import product

import pytest

from harness_gym.policies import TokenTrail
from harness_gym.training.recipe import load_recipe

pytestmark = pytest.mark.heavy
transformers = pytest.importorskip("transformers")


SPLITS = [pytest.param(f"clawgym_{name}", marks=pytest.mark.corpus) for name in ("train", "eval")]


@pytest.mark.parametrize("tasks", ["starter", *SPLITS])
def test_the_longest_first_prompt_fits_every_recipe(make, tasks):
    if tasks != "starter":
        if "CLAWGYM_DATA" not in os.environ:
            pytest.skip("CLAWGYM_DATA does not name the ClawGym corpus")
        tasks = os.path.join(os.environ["CLAWGYM_DATA"], tasks)
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    trail, env = TokenTrail(tokenizer, chat_template="chatml"), make(tasks=tasks)
    source = env.unwrapped.family.tasks
    task = max(source.ids, key=lambda task: len(tokenizer.encode(source.load(task).prompt)))
    # Observations and context play no part in a first prompt, and W2's cue is the longest.
    harnesses = ["S{}T{}O0C0W2".format(*levels) for levels in product(range(3), repeat=2)]
    prompts = [env.reset(seed=0, options={"task": task, "harness": h})[0] for h in harnesses]
    longest = max(len(trail.prompt_ids(prompt)) for prompt in prompts)
    print(f"The longest first prompt of {len(source.ids)} tasks has {longest} tokens.")
    assert (
        1000
        < longest
        <= min(load_recipe(name).tokens.prompt for name in ("trl-grpo", "verl-grpo", "verl-ppo"))
    )
