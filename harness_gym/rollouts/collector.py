"""Plays many episodes at once, records each, and resumes from its records."""

import os
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from typing import Any

from harness_gym.pool import usable_cpus
from harness_gym.rollouts.budget import Spending
from harness_gym.rollouts.failure_limit import GiveUpRule, ScorerWatch
from harness_gym.rollouts.jobs import Job, with_ids
from harness_gym.rollouts.loop import Policy, run_episode
from harness_gym.rollouts.make_env import EnvSource, check_env_source
from harness_gym.rollouts.processes import Processes, is_safe_to_copy
from harness_gym.rollouts.progress import Counts, ProgressDisplay, announce_resuming, log_ending
from harness_gym.rollouts.record import EpisodeRecord
from harness_gym.rollouts.run_store import RunStore, mixed_in_words
from harness_gym.rollouts.settings import RunSettings
from harness_gym.rollouts.threads import JobThreads
from harness_gym.rollouts.worker import Play, WorkerPool, WorkerSetup, reserve_files
from harness_space.errors import UsageError, whole_number

# Short episodes finish first, so those that are still running may cost more than the mean.
_CAUTION = 2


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
    processes: int | None = None,
    spending: Spending | None = None,
    fresh: bool = False,
    keep_scores: bool = False,
) -> Generator[EpisodeRecord, None, None]:
    """Plays many episodes at once. Nothing runs until you iterate.

    Closing the generator closes every env.

    Args:
        env: An env id, or a function that makes an env. Each thread has one env.
        policy: A callable from an observation to a reply, which all threads share.
        jobs: The episodes to play.
        env_kwargs: Arguments for the env, such as `tasks`.
        out: The file to which records are appended. A job that is already scored there is not
            played, and its stored record is yielded; an unscored one is played again.
        concurrency: How many episodes are played at once.
        progress: Whether to show progress on standard error.
        ray: A Ray cluster's address, or True for the one that is running.
        play: Plays one episode in place of `run_episode`, and has its signature. It gets the job's
            `labels` too if it has a parameter of that name.
        give_up_after: Stops the run after so many unscored episodes in a row.
        processes: How many processes share the episodes, each with a copy of `env`, `policy` and
            `play`. By default, more are added only when all three are harness-gym's own and this
            one is short of CPU.
        spending: Counts the run's tokens. Under a cap, the jobs that share a task and a seed are
            played together or not at all, and those that do not fit give no record.
        fresh: Moves the records in `out` to a subfolder beside it, and plays every job.
        keep_scores: Resumes after an edit to your code or tasks, which is otherwise refused.

    Yields:
        One record for each job, as they finish.

    Raises:
        CollectionError: If the run gives up, or `out` cannot be written.
    """
    rule = None
    if give_up_after is not None:
        rule = GiveUpRule(whole_number("give_up_after", give_up_after, 1), any_task=True)
    collector = Collector(
        WorkerSetup(env, dict(env_kwargs or {}), policy, play),
        rule,
        spending or Spending(),
        whole_number("concurrency", concurrency, 1),
        progress,
        ray,
        None if processes is None else whole_number("processes", processes, 1),
    )

    def records() -> Generator[EpisodeRecord, None, None]:
        with ExitStack() as stack:
            if out is not None:
                store = collector.store = stack.enter_context(RunStore(out))
                if fresh:
                    store.set_aside()
                if isinstance(jobs, Sequence) and store.records.has_scores:
                    store.check_records(collector.settings, (name for name, _ in with_ids(jobs)))
                store.check_edits(collector.settings, collector.setup, keep_scores)
                for note in mixed_in_words(store.mixed()):
                    warnings.warn(note, stacklevel=2)
            count = len(jobs) if isinstance(jobs, Sized) else None
            stack.enter_context(collector.spending.counting(count))
            yield from collector.records(jobs)

    return records()


def _workers(
    setup: WorkerSetup,
    concurrency: int,
    ray: str | bool | None,
    processes: int | None,
    stack: ExitStack,
) -> WorkerPool | Processes:
    if ray:
        from harness_gym.rollouts.cluster import Cluster

        cluster = Cluster("auto" if ray is True else ray, setup, concurrency)
        stack.callback(cluster.close)
        return stack.enter_context(closing(WorkerPool(cluster.new_worker)))
    reserve_files(concurrency)
    most = min(concurrency, processes or (usable_cpus() if is_safe_to_copy(setup) else 1))
    if most == 1:
        return stack.enter_context(closing(WorkerPool.of(setup)))
    return stack.enter_context(closing(Processes(setup, most, at_once=processes is not None)))


@dataclass
class Collector:
    """What `collect` does, for a caller that holds the store and the rule over several batches."""

    setup: WorkerSetup
    rule: GiveUpRule | None
    spending: Spending
    concurrency: int
    progress: bool
    ray: str | bool | None
    processes: int | None
    store: RunStore | None = None

    def __post_init__(self) -> None:
        setup, self._watch = self.setup, ScorerWatch()
        check_env_source(setup.env)
        if setup.play is run_episode and not callable(setup.policy):
            raise UsageError(
                f"the policy must be a function of an observation, not {setup.policy!r}"
            )
        if self.ray and (self.processes or 1) > 1:
            raise UsageError("Ray starts processes of its own; give ray or processes, not both")
        self.settings = RunSettings(setup.env, setup.env_kwargs, setup.policy, setup.play)

    def records(self, jobs: Iterable[Job]) -> Generator[EpisodeRecord, None, None]:
        at_once = self.concurrency
        if isinstance(jobs, Sized):
            at_once = min(at_once, len(jobs) or at_once)
        counts = Counts()
        with ExitStack() as stack:
            workers = _workers(self.setup, at_once, self.ray, self.processes, stack)
            threads = stack.enter_context(closing(JobThreads(workers.play, self._keep)))
            display = self.progress and stack.enter_context(closing(ProgressDisplay(self.spending)))
            for record in self._played(jobs, threads, at_once):
                if display:
                    counts.add(record)
                    display.show(counts)
                yield record

    def _played(
        self, jobs: Iterable[Job], threads: JobThreads[Job, EpisodeRecord], concurrency: int
    ) -> Iterator[EpisodeRecord]:
        store, spending, named = self.store, self.spending, with_ids(jobs)
        is_listed, has_cap = isinstance(jobs, Sequence), spending.token_cap is not None
        groups: dict[tuple[str, int], list[tuple[str, Job]]] = {}
        if has_cap and is_listed:
            for job_id, job in named:
                groups.setdefault((job.task, job.seed), []).append((job_id, job))
            named = chain.from_iterable(groups.values())
        if store is not None and is_listed and store.records.has_scores:
            # Other settings and damaged records must be refused before one episode is added.
            listed = sorted(named, key=lambda pair: not store.records.is_scored(pair[0]))
            store.check_records(self.settings, (job_id for job_id, _ in listed))
            named = iter(listed)
        group = None
        for job_id, job in named:
            if store is not None and store.records.is_scored(job_id):
                if not is_listed:
                    store.check_records(self.settings, [job_id])
                if self.progress:
                    announce_resuming(store.path)
                yield self._noted(store.records.finished(job_id), is_resumed=True)
                continue
            if self.rule is not None:
                self.rule.check()
            if has_cap and group != (job.task, job.seed):
                group = job.task, job.seed
                size = self._unplayed(groups[group]) if groups else 1
                while threads.busy and not spending.has_room_for(_CAUTION * (threads.busy + size)):
                    yield self._noted(threads.next_record())
                if spending.stops_before(size):
                    break
            spending.start(aloud=self.progress)
            threads.start(job_id, job)
            if threads.busy == concurrency:
                yield self._noted(threads.next_record())
        while threads.busy:
            yield self._noted(threads.next_record())

    def _keep(self, job_id: str, job: Job, record: EpisodeRecord) -> EpisodeRecord:
        record.job, record.settings = job_id, self.settings.of(job.harness)
        record.labels = {**record.labels, **job.labels}
        log_ending(record)
        if self.store is not None:
            self.store.records.append(record)
        return record

    def _unplayed(self, named: Iterable[tuple[str, Job]]) -> int:
        store = self.store
        return sum(store is None or not store.records.is_scored(job_id) for job_id, _ in named)

    def _noted(self, record: EpisodeRecord, is_resumed: bool = False) -> EpisodeRecord:
        self.spending.add(record, is_resumed)
        if self.store is None:
            # A file of records keeps this watch itself, over all of its runs.
            self._watch.note(record)
        if self.rule is not None:
            store = self.store
            self.rule.note(record, store is not None and store.records.failed_before(record.job))
        return record
