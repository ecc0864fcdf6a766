"""Plays jobs one after another on one env, and can be stopped from another thread."""

import inspect
import resource
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import gymnasium as gym

from harness_gym.rollouts.building import EnvSource, build_env
from harness_gym.rollouts.jobs import Job
from harness_gym.rollouts.loop import Policy
from harness_gym.rollouts.pausing import Gate
from harness_gym.rollouts.record import EpisodeRecord
from harness_space import UsageError

Play = Callable[..., EpisodeRecord]

_FILES_FOR_EACH_EPISODE = 16
_SPARE_FILES = 256
_SECONDS_TO_STOP = 10


@dataclass(frozen=True)
class Recipe:
    """All that it takes to play a job, in any process."""

    env: EnvSource
    env_kwargs: Mapping[str, Any]
    policy: Policy
    play: Play


class JobPlayer(Protocol):
    def play(self, job: Job) -> EpisodeRecord: ...

    def stop(self) -> None: ...

    def wait(self, seconds: float) -> None: ...


class Player:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._env: gym.Env[Any, Any] | None = None
        self._gate = Gate(self._close_env)
        self._takes_labels = "labels" in inspect.signature(recipe.play).parameters

    def play(self, job: Job) -> EpisodeRecord:
        """Only a user's mistake, or an env that cannot be built, raises."""
        recipe = self._recipe
        pins: dict[str, Any] = {"task": job.task, "harness": job.harness, "seed": job.seed}
        if self._takes_labels:
            pins["labels"] = job.labels
        with self._gate.entered():
            if self._env is None:
                self._env = build_env(recipe.env, recipe.env_kwargs)
            try:
                return recipe.play(self._env, recipe.policy, **pins)
            except UsageError:
                raise
            except Exception as error:
                record = failed_record(job, f"{type(error).__name__}: {error}")
                core = self._env.unwrapped
                record.env = core.spec.id if core.spec else ""
                record.source = getattr(getattr(core, "family", None), "source", "")
                self._close_env()
                return record

    def stop(self) -> None:
        """Closes the env as soon as no thread is inside it."""
        self._gate.shut()

    def wait(self, seconds: float) -> None:
        self._gate.wait(seconds)

    def _close_env(self) -> None:
        env, self._env = self._env, None
        if env is not None:
            with suppress(Exception):
                env.close()


def stop_all(players: Sequence[JobPlayer]) -> None:
    """A player inside a long command is not waited for; it closes its env when that ends."""
    for player in players:
        player.stop()
    deadline = time.monotonic() + _SECONDS_TO_STOP
    for player in players:
        player.wait(max(0, deadline - time.monotonic()))


def failed_record(job: Job, error: str) -> EpisodeRecord:
    return EpisodeRecord("", "", job.task, job.harness, job.seed, None, None, "error", error)


def reserve_files(episodes: int) -> None:
    """Raises the soft limit on open files, since running out would fail episodes at random."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = _SPARE_FILES + _FILES_FOR_EACH_EPISODE * episodes
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return
    if hard != resource.RLIM_INFINITY and hard < needed:
        raise UsageError(
            f"{episodes} episodes at once may need {needed} open files, and the hard limit is "
            f"{hard}; raise it with `ulimit -n`, or run fewer at once"
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
