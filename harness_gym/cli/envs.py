"""Makes the env that a command's flags describe."""

from typing import Any

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_space import UsageError


def make_chat_env(env_id: str, **arguments: Any) -> HarnessEnv:
    """The env without Gymnasium's wrappers."""
    env = gym.make(env_id, **arguments).unwrapped
    if not isinstance(env, HarnessEnv):
        env.close()
        raise UsageError(f"{env_id} is not one of harness-gym's chat envs")
    return env
