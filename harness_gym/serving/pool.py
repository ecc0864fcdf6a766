"""Envs that outlive their connections, since building one can mean reading a whole corpus."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.pool import Pool
from harness_gym.rollouts.make_env import EnvSource, build_env, chat_core


class ServedEnvs(Pool[gym.Env[Any, Any]]):
    def __init__(self, env: EnvSource, env_kwargs: Mapping[str, Any]) -> None:
        super().__init__(partial(build_env, env, env_kwargs))
        with self.lent() as first:
            core = chat_core(first, env)
        self.source, self.task_ids = core.family.source, core.task_ids

    def give_back(self, thing: gym.Env[Any, Any]) -> None:
        """Frees its episode, if that is still running."""
        try:
            if isinstance(core := thing.unwrapped, HarnessEnv):
                core.abandon("the client has left")
        except gym.error.ResetNeeded:
            pass
        finally:
            super().give_back(thing)

    def close(self) -> None:
        while self.all:
            self.all.pop().close()
