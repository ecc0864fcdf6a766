"""Plays jobs one after another on one env, and can be stopped from another thread."""

import inspect
import resource
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from typing import Any, Protocol

import gymnasium as gym

from harness_gym.envs.core.cancellation import Cancellation, Stopped
from harness_gym.envs.core.failures import Failure
from harness_gym.pool import Pool
from harness_gym.rollouts.jobs import Job
from harness_gym.rollouts.loop import Policy
from harness_gym.rollouts.make_env import EnvSource, build_env
from harness_gym.rollouts.record import EpisodeRecord
from harness_gym.rollouts.task_digests import TaskDigests
from harness_space import UsageError

Play = Callable[..., EpisodeRecord]

_FILES_FOR_EACH_EPISODE = 16
_SPARE_FILES = 256
_SECONDS_TO_STOP = 10


@dataclass(frozen=True)
class OutsidePlay:
    """Plays harnesses that are in no space. A resumed run must keep each one's settings."""

    play: Play
    harness_settings: Mapping[str, Mapping[str, Any]]

    def __call__(self, env: gym.Env[Any, Any], policy: Policy, **pins: Any) -> EpisodeRecord:
        return self.play(env, policy, **pins)


@dataclass(frozen=True)
class WorkerSetup:
    """All that it takes to play a job, in any process."""

    env: EnvSource
    env_kwargs: Mapping[str, Any]
    policy: Policy
    play: Play

    def portable(self) -> "WorkerSetup":
        """An id that the user registered in this process is unknown in the others."""
        if isinstance(self.env, str) and self.env in gym.registry:
            return replace(self, env=partial(_make, gym.spec(self.env)))
        return self


class Worker(Protocol):
    def play(self, job: Job, play: Play | None = None) -> EpisodeRecord: ...

    def stop(self) -> None: ...

    def wait(self, seconds: float) -> None: ...


class RolloutWorker:
    def __init__(self, setup: WorkerSetup) -> None:
        self._worker_setup = setup
        self._env: gym.Env[Any, Any] | None = None
        self._cancellation = Cancellation(self._close_env)
        self._takes_labels = "labels" in inspect.signature(setup.play).parameters

    def play(self, job: Job, play: Play | None = None) -> EpisodeRecord:
        """Only a user's mistake, or an env that cannot be built, raises."""
        setup = self._worker_setup
        pins: dict[str, Any] = {"task": job.task, "harness": job.harness, "seed": job.seed}
        if self._takes_labels:
            pins["labels"] = job.labels
        with self._cancellation.entered():
            if self._env is None:
                self._env = build_env(setup.env, setup.env_kwargs)
                self._digest_of = cache(TaskDigests(self._env, setup.env_kwargs.get("tasks")).of)
            play = play or setup.play
            try:
                digest = self._digest_of(job.task)
                record = play(self._env, setup.policy, **pins)
                record.task_digest = digest
                return record
            except UsageError:
                raise
            except Exception as error:
                failure = Failure.of(error, "harness_gym")
                if not getattr(play, "__module__", "").startswith("harness_gym."):
                    # A user's own `play` stands for the policy.
                    failure = replace(failure, origin="policy")
                record = failed_record(job, failure)
                core = self._env.unwrapped
                record.env = core.spec.id if core.spec else ""
                record.source = getattr(getattr(core, "family", None), "source", "")
                self._close_env()
                return record

    def stop(self) -> None:
        """Closes the env as soon as no thread is inside it."""
        self._cancellation.cancel()

    def wait(self, seconds: float) -> None:
        self._cancellation.wait(seconds)

    def _close_env(self) -> None:
        env, self._env = self._env, None
        if env is not None:
            with suppress(Exception):
                env.close()


class WorkerPool:
    """Any number of threads may play at once. Each worker, with its env, is kept for later jobs."""

    def __init__(self, new_worker: Callable[[], Worker]) -> None:
        self._pool = Pool(new_worker)
        self._is_closed = False

    @classmethod
    def of(cls, setup: WorkerSetup) -> "WorkerPool":
        made = count(1)

        def new_worker() -> RolloutWorker:
            reserve_files(next(made))
            return RolloutWorker(setup)

        return cls(new_worker)

    def play(self, job: Job, play: Play | None = None) -> EpisodeRecord:
        """`play` takes the place of the setup's, for this job."""
        with self._pool.lent() as worker:
            if self._is_closed:
                raise Stopped
            return worker.play(job, play)

    def close(self) -> None:
        """A worker inside a long command is not waited for; it closes its env when that ends."""
        self._is_closed = True
        workers = list(self._pool.all)
        for worker in workers:
            worker.stop()
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for worker in workers:
            worker.wait(max(0, deadline - time.monotonic()))


def failed_record(job: Job, failure: Failure) -> EpisodeRecord:
    return EpisodeRecord("", "", job.task, job.harness, job.seed, None, None, "").fail(failure)


def _make(spec: Any, /, **env_kwargs: Any) -> gym.Env[Any, Any]:
    return gym.make(spec, **{"disable_env_checker": True, **env_kwargs})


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
