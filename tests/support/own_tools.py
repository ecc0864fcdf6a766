"""An env whose one tool is a given function."""

import gymnasium as gym

from harness_gym import register_tasks
from support.playing import BASE


def env_with(function, task="Do it."):
    env_id = register_tasks("Exact", tools=[function], tasks=[task], score=lambda *_: 1)
    env = gym.make(env_id, harnesses=BASE).unwrapped
    del gym.registry[env_id]
    return env
