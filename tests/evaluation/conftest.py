import gymnasium as gym
import pytest


@pytest.fixture(autouse=True)
def _forget_ids():
    known = set(gym.registry)
    yield
    for env_id in set(gym.registry) - known:
        del gym.registry[env_id]
