import gymnasium as gym
import pytest

from harness_gym import register_tasks
from support.playing import BASE


@pytest.fixture(autouse=True)
def _forget_ids():
    known = set(gym.registry)
    yield
    for env_id in set(gym.registry) - known:
        del gym.registry[env_id]


@pytest.fixture
def own(make):
    """An env of `register_tasks`, reset under the base harness. `first` is its first prompt."""

    def made(tools=(), limits=None, **more):
        arguments = {"tasks": ["Do it."], "score": lambda task, state, answer: 0, **more}
        env = make(register_tasks("Own", tools=tools, **arguments), limits=limits)
        env.first = env.reset(seed=0, options={"harness": BASE})[0]
        return env

    return made
