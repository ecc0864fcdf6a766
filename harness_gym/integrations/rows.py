"""Plays a schedule's row against the chat endpoint behind which a trainer records tokens."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import closing
from typing import Any

from harness_gym.envs.core.failures import PROBE, Outage
from harness_gym.policies import ModelError, OpenAIPolicy
from harness_gym.policies.server_check import ServerCheck
from harness_gym.rollouts import ContextOverflow, EpisodeRecord, Sampled
from harness_gym.rollouts.loop import NoMoreReplies
from harness_gym.rollouts.make_env import EnvSource
from harness_gym.training.rollout import RowWorkers
from harness_space import UsageError

DEFAULT_ENV = "HarnessScaled-ClawGym-v0"
_NO_PROBES = "a probe's reply would be trained on, with the episode's reward"

# A trainer calls once an episode, but the envs last as long as its process.
_pools: list[RowWorkers] = []
_pools_lock = threading.Lock()


async def play_row(
    row: Mapping[str, Any],
    base_url: str,
    api_key: str | None,
    model: str,
    *,
    env: EnvSource = DEFAULT_ENV,
    env_kwargs: Mapping[str, Any] | None = None,
    should_stop: Callable[[], bool] = bool,
    **policy_options: Any,
) -> EpisodeRecord:
    """Plays one episode against a trainer's chat endpoint.

    Only the episode's own prompts are sent, since the trainer learns from every reply.

    Args:
        row: A row of a schedule.
        base_url: The endpoint's address.
        api_key: Its key, if it has one.
        model: The model's name there.
        env: The env id that the schedule was made with, or a function that makes that env.
        env_kwargs: The env's arguments when the schedule was made.
        should_stop: Once it returns true, no more prompts are sent, and the episode is scored as it
            stands.
        **policy_options: Further arguments for `OpenAIPolicy`.

    Returns:
        The record. Its `reward` is None if the episode is unscored, and `error` says why.

    Raises:
        UsageError: For a mistake that every episode would meet, such as a row for other tasks.
    """
    if not base_url:
        raise UsageError("base_url must be the trainer's address, such as http://127.0.0.1:8000/v1")
    policy = RecordedPolicy(model, base_url, api_key or "", **policy_options)
    policy.should_stop = should_stop
    return await play_with(policy, row, env, env_kwargs or {})


async def play_with(
    policy: "RecordedPolicy", row: Mapping[str, Any], env: EnvSource, env_kwargs: Mapping[str, Any]
) -> EpisodeRecord:
    if not isinstance(row, Mapping) or not {"task", "harness", "seed", "hash"} <= row.keys():
        raise UsageError("row must be a whole row of a schedule: task, harness, seed and hash")
    workers = _workers_for(env, env_kwargs)

    def play() -> EpisodeRecord:
        with closing(policy):
            return workers.play(row, policy)

    try:
        return await in_own_thread(play)
    finally:
        policy.is_abandoned = True


class RecordedPolicy(OpenAIPolicy):
    """For one episode, on an endpoint that turns every reply into training data."""

    should_stop: Callable[[], bool]
    is_abandoned = _has_replied = False

    def _check(self, *_: Any, **__: Any) -> ServerCheck:
        def ask(*_: Any, **__: Any) -> Sampled:
            raise ModelError(_NO_PROBES)

        return ServerCheck(self.model, ask, list)

    def _ask(self, body: dict[str, Any], seconds: float) -> Sampled:
        self._raise_if_ended()
        if body["messages"] == [{"role": "user", "content": PROBE}]:
            raise Outage(_NO_PROBES)
        try:
            sampled = super()._ask(body, seconds)
            if _had_no_room(sampled):
                raise ContextOverflow("the server had room for no token of a reply")
        except ModelError:
            self._raise_if_ended()
            raise
        self._has_replied = True
        return sampled

    def _raise_if_ended(self) -> None:
        if self.is_abandoned:
            raise RuntimeError("the trainer cancelled the episode")
        if self.should_stop():
            if self._has_replied:
                raise NoMoreReplies
            raise RuntimeError("the trainer stopped the episode before the model's first reply")


def _had_no_room(sampled: Sampled) -> bool:
    """slime answers a prompt that fills the window with an empty reply, and not with an error."""
    usage = sampled.sampling.get("usage", {})
    wrote_nothing = usage.get("prompt_tokens") and not usage.get("completion_tokens")
    return bool(wrote_nothing) and sampled.sampling["finish_reason"] == "length"


def _workers_for(env: EnvSource, env_kwargs: Mapping[str, Any]) -> RowWorkers:
    with _pools_lock:
        for workers in _pools:
            if workers.source == (env, env_kwargs):
                return workers
        _pools.append(workers := RowWorkers(env, env_kwargs))
        return workers


async def in_own_thread(play: Callable[[], EpisodeRecord]) -> EpisodeRecord:
    """The loop's own few threads would leave most episodes waiting, and are joined at exit."""
    result: Future[EpisodeRecord] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(play())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=work, name="episode", daemon=True).start()
    return await asyncio.wrap_future(result)
