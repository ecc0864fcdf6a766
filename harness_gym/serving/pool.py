"""Envs that outlive their connections, since building one can mean reading a whole corpus."""

from collections import deque
from collections.abc import Mapping
from typing import Any, cast

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.rollouts.building import EnvSource, build_env, chat_core


class EnvPool:
    def __init__(self, env: EnvSource, env_kwargs: Mapping[str, Any]) -> None:
        self._env, self._env_kwargs = env, env_kwargs
        first = build_env(env, env_kwargs)
        core = chat_core(first, env)
        self.source, self.task_ids = core.family.source, core.task_ids
        self._all, self._idle = [first], deque([first])

    def take(self) -> gym.Env[Any, Any]:
        try:
            return self._idle.pop()
        except IndexError:
            self._all.append(env := build_env(self._env, self._env_kwargs))
            return env

    def give_back(self, env: gym.Env[Any, Any]) -> None:
        """Frees its episode, if that is still running."""
        core = cast(HarnessEnv, env.unwrapped)
        try:
            core.abandon("the client has left")
        except gym.error.ResetNeeded:
            pass
        finally:
            self._idle.append(env)

    def close(self) -> None:
        while self._all:
            self._all.pop().close()
