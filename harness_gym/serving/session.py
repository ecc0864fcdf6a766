"""One client's episodes, in OpenEnv's terms. Importing this needs the `openenv` extra."""

from typing import Any, cast

import gymnasium as gym
from openenv.core.env_server import Action, Environment, Observation, State
from openenv.core.env_server.types import EnvironmentMetadata
from pydantic import Field

from harness_gym import __version__
from harness_gym.envs import HarnessEnv
from harness_gym.envs.core.chat_spaces import REPLY_OPTIONS
from harness_gym.serving.pool import ServedEnvs
from harness_space import UsageError


class ChatAction(Action):  # type: ignore[misc]
    # Any value passes here, so that a policy's malformed reply is a format error in the episode.
    message: Any = Field(None, description="An assistant message, or text with <tool_call> blocks.")
    finish: str | None = Field(None, description="Or: end and score the episode, for this reason.")


class ChatObservation(Observation):  # type: ignore[misc]
    messages: list[dict[str, Any]] = Field(description="The whole prompt, in OpenAI's chat form.")
    tools: list[dict[str, Any]] = Field(description="The tools, in OpenAI's form.")
    options: dict[str, Any] = Field({}, description="What else an agent's request asks for.")
    terminated: bool = Field(description="The episode has ended, and is scored.")
    truncated: bool = Field(description="The episode has ended unscored, and its reward is null.")
    info: dict[str, Any] = Field(description="The Gymnasium env's info.")


class ClientSession(Environment):  # type: ignore[misc]
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, pool: ServedEnvs) -> None:
        super().__init__()
        self._pool = pool
        self._env: gym.Env[Any, Any] | None = None
        self._state = State()

    def reset(
        self, seed: int | None = None, episode_id: str | None = None, **options: Any
    ) -> ChatObservation:
        """`options` are `task` and `harness`, or a whole schedule row."""
        state = State(episode_id=episode_id)
        if self._env is None:
            self._env = self._pool.take()
        if "hash" in options:
            options["seed"] = seed
        observation, info = self._env.reset(seed=seed, options=options)
        self._state = state
        return self._observed(observation, 0.0, False, False, info)

    def step(self, action: ChatAction, timeout_s: float | None = None, **_: Any) -> ChatObservation:
        if self._env is None:
            raise UsageError("there is no episode; send reset first")
        if ("message" in action.model_fields_set) == (action.finish is not None):
            raise UsageError("an action has either `message` or `finish`")
        if action.finish is not None:
            return self._observed(*cast(HarnessEnv, self._env.unwrapped).finish(action.finish))
        result = self._env.step(action.message)
        self._state.step_count += 1
        return self._observed(*result)

    @property
    def state(self) -> State:
        return self._state

    def get_metadata(self) -> EnvironmentMetadata:
        description = f"The tasks of {self._pool.source}, each under many harnesses."
        return EnvironmentMetadata(name="harness-gym", description=description, version=__version__)

    def close(self) -> None:
        env, self._env = self._env, None
        if env is not None:
            self._pool.give_back(env)

    def _observed(
        self, prompt: Any, reward: Any, terminated: bool, truncated: bool, info: dict[str, Any]
    ) -> ChatObservation:
        return ChatObservation(
            messages=prompt["messages"],
            tools=prompt["tools"],
            options={name: prompt[name] for name in REPLY_OPTIONS if name in prompt},
            reward=None if truncated else float(reward),
            done=terminated or truncated,
            terminated=terminated,
            truncated=truncated,
            info=info,
        )
