"""Plays many episodes at once, records each, and resumes from its records."""

import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from harness_gym.rollouts.building import EnvSource, check_env_source
from harness_gym.rollouts.corrections import correction_since
from harness_gym.rollouts.edited_tasks import warn_of_edited_tasks
from harness_gym.rollouts.jobs import CollectionError, Job, with_ids
from harness_gym.rollouts.loop import Policy, run_episode
from harness_gym.rollouts.player import JobPlayer, Play, Player, Recipe, reserve_files
from harness_gym.rollouts.progress import ProgressDisplay, announce_resuming
from harness_gym.rollouts.record import EpisodeRecord
from harness_gym.rollouts.settings import RunSettings
from harness_gym.rollouts.store import RecordFile, encode
from harness_gym.rollouts.workers import Workers
from harness_space.errors import UsageError, whole_number


def collect(
    env: EnvSource,
    policy: Policy,
    jobs: Iterable[Job],
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    concurrency: int = 16,
    progress: bool = False,
    ray: str | bool | None = None,
    play: Play = run_episode,
    give_up_after: int | None = None,
) -> Generator[EpisodeRecord, None, None]:
    """Yields one record for each job, as they finish. Nothing runs until you iterate.

    `env` is an id or a function that makes an env, and gets `env_kwargs`. Each of `concurrency`
    threads has one env, and all share `policy`. `play` has the signature of `run_episode`, and
    gets the job's `labels` too if it has a parameter of that name.

    Records are appended to `out`. A job that is already scored there is not played, and its stored
    record is yielded; an unscored one is played again. `ray` is a cluster's address, or True for
    the one that is running. After `give_up_after` unscored episodes in a row, or if `out` cannot be
    written, `CollectionError` is raised. Closing the generator closes every env.
    """
    check_env_source(env)
    if play is run_episode and not callable(policy):
        raise UsageError(f"the policy must be a function of an observation, not {policy!r}")
    concurrency = whole_number("concurrency", concurrency, 1)
    if give_up_after is not None:
        whole_number("give_up_after", give_up_after, 1)
    total = len(jobs) if isinstance(jobs, Sized) else None
    concurrency = min(concurrency, total or concurrency)
    recipe = Recipe(env, dict(env_kwargs or {}), policy, play)

    def records() -> Generator[EpisodeRecord, None, None]:
        with ExitStack() as stack:
            store = None if out is None else stack.enter_context(closing(RecordFile(out)))
            if store is not None and store.written_at:
                warn_of_edited_tasks(recipe.env_kwargs.get("tasks"), store.path, store.written_at)
            settings = RunSettings(env, recipe.env_kwargs, policy)
            run = _Run(settings, store, give_up_after, progress)
            new_player = _players(recipe, concurrency, ray, stack)
            workers = stack.enter_context(closing(Workers(new_player, run.keep)))
            display = stack.enter_context(closing(ProgressDisplay(total))) if progress else None
            for record in run.records(jobs, workers, concurrency):
                if display is not None:
                    display.add(record)
                yield record

    return records()


def _players(
    recipe: Recipe, concurrency: int, ray: str | bool | None, stack: ExitStack
) -> Callable[[], JobPlayer]:
    if not ray:
        reserve_files(concurrency)
        return partial(Player, recipe)
    from harness_gym.rollouts.cluster import Cluster

    address = "auto" if ray is True else ray
    return stack.enter_context(closing(Cluster(address, recipe, concurrency))).new_player


class _Run:
    def __init__(
        self,
        settings: RunSettings,
        store: RecordFile | None,
        give_up_after: int | None,
        progress: bool,
    ) -> None:
        self._progress = progress
        self._settings, self._store, self._give_up_after = settings, store, give_up_after
        self._unscored_in_a_row = 0
        self._has_warned_of_correction = False

    def records(
        self, jobs: Iterable[Job], workers: Workers, concurrency: int
    ) -> Iterator[EpisodeRecord]:
        if self._store is not None and isinstance(jobs, Sequence):
            # Other settings must be refused before one episode is added under them.
            for job_id, _ in with_ids(jobs):
                self._stored(job_id)
        for job_id, job in with_ids(jobs):
            if stored := self._stored(job_id):
                yield stored
                continue
            workers.start(job_id, job)
            if workers.busy == concurrency:
                yield (record := workers.next_record())
                self._give_up_if_hopeless(record)
        while workers.busy:
            yield workers.next_record()

    def keep(self, job_id: str, job: Job, record: EpisodeRecord) -> EpisodeRecord:
        record.job, record.settings = job_id, self._settings.of(job.harness)
        record.labels = {**record.labels, **job.labels}
        if self._store is not None:
            try:
                data = encode(record)
            except (TypeError, ValueError) as error:
                raise UsageError(
                    f"a record's `sampling` or `evidence` is not JSON: {error}"
                ) from None
            self._store.append(job_id, data)
        return record

    def _stored(self, job_id: str) -> EpisodeRecord | None:
        if self._store is None or (record := self._store.finished(job_id)) is None:
            return None
        if changed := self._settings.changes_since(record):
            raise UsageError(
                f"{self._store.path} holds a run with other settings ({'; '.join(changed)}). "
                "Use the same settings to resume it, or write somewhere else."
            )
        if not self._has_warned_of_correction and (said := correction_since(record.scored_by)):
            self._has_warned_of_correction = True
            warnings.warn(f"{self._store.path} holds {said}", stacklevel=2)
        if self._progress:
            announce_resuming(self._store.path)
        return record

    def _give_up_if_hopeless(self, record: EpisodeRecord) -> None:
        self._unscored_in_a_row = self._unscored_in_a_row + 1 if record.score is None else 0
        if self._unscored_in_a_row == self._give_up_after:
            raise CollectionError(
                f"stopped after {self._give_up_after} unscored episodes in a row; run again to "
                f"resume. The last one said: {record.error}"
            )
