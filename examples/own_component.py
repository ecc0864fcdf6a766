"""Adds a sixth component to the paper's five, and shows that 18 harnesses still cover the space."""

from pathlib import Path

import gymnasium as gym

import harness_gym  # noqa: F401  (registers the env ids)
from harness_space import harness_set

SPACE = Path(__file__).with_name("own_component.yaml")

print(f"{len(harness_set('all', SPACE))} harnesses, of which these are for training:")
print(*(harness.name for harness in harness_set("train", SPACE)))

with gym.make("HarnessScaled-CRM-v0", space=SPACE) as env:
    observation, info = env.reset(seed=0, options={"harness": "S0T0O0C0W0L1"})
    print(f"\nThe system prompt under {info['harness']}:\n{observation['messages'][0]['content']}")
