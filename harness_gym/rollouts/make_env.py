"""Makes an env from an id or a function."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_space import UsageError

EnvSource = str | Callable[..., gym.Env[Any, Any]]

# The first env proves the sandbox and fills caches; the others should not race to do the same.
_building = threading.Lock()


def check_env_source(env: object) -> None:
    if not isinstance(env, str) and not callable(env):
        raise UsageError("env must be an id or a function that makes an env: each worker needs one")


def build_env(env: EnvSource, env_kwargs: Mapping[str, Any]) -> gym.Env[Any, Any]:
    check_env_source(env)
    with _building:
        if isinstance(env, str):
            return gym.make(env, **{"disable_env_checker": True, **env_kwargs})
        return env(**env_kwargs)


def make_chat_env(env: EnvSource, env_kwargs: Mapping[str, Any]) -> HarnessEnv:
    """The env without Gymnasium's wrappers."""
    return chat_core(build_env(env, env_kwargs), env)


def chat_core(made: gym.Env[Any, Any], env: EnvSource) -> HarnessEnv:
    """Closes and refuses an env of another kind."""
    core = made.unwrapped
    if not isinstance(core, HarnessEnv):
        made.close()
        raise UsageError(f"{env} is not one of harness-gym's chat envs")
    return core
