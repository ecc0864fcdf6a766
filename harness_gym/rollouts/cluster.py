"""Plays a run's jobs on a Ray cluster. Only the driver writes records, so none is written twice."""

import math
import os
import threading
from collections import Counter
from contextlib import suppress
from itertools import cycle
from typing import Any, NamedTuple

from harness_gym.envs.core.cancellation import Cancellation, Stopped
from harness_gym.envs.core.failures import Failure
from harness_gym.rollouts.jobs import CollectionError, Job
from harness_gym.rollouts.make_env import build_env
from harness_gym.rollouts.record import EpisodeRecord
from harness_gym.rollouts.worker import Play, WorkerPool, WorkerSetup, failed_record
from harness_space import UsageError

_TRIES = 5
_SECONDS_TO_CLOSE = 15


class _Placed(NamedTuple):
    actor: Any
    node: str


class Cluster:
    """Joins a running cluster, and starts at most one host process for each of its CPUs.

    Hosts reserve no CPUs, since they mostly wait, and a trainer's placement groups may need them
    all. Ray scatters such actors at random unless each is tied to a node, and a tied one cannot
    restart elsewhere. So we replace a lost host ourselves, and play its unfinished jobs again.
    """

    def __init__(self, address: str, setup: WorkerSetup, concurrency: int) -> None:
        try:
            import ray
        except ImportError:
            raise UsageError('a Ray cluster needs `pip install ".[ray]"` in a clone') from None
        self._ray = ray
        self._hosts: list[_Placed] = []
        self._lock = threading.Lock()
        self._has_joined = not ray.is_initialized()
        if self._has_joined:
            self._join(address)
        try:
            self._start_hosts(setup, concurrency)
        except BaseException:
            self.close()
            raise
        self._next_place = cycle(range(len(self._hosts)))

    def new_worker(self) -> "_RemoteWorker":
        return _RemoteWorker(self, next(self._next_place))

    def play(self, place: int, job: Job) -> EpisodeRecord:
        errors, lost = self._ray.exceptions, None
        for _ in range(_TRIES):
            host = self._host(place, lost)
            try:
                record: EpisodeRecord = self._ray.get(host.actor.play.remote(job))
                return record
            except errors.RayTaskError as error:
                raise error.cause from None
            except errors.RayError as error:
                lost, cause = host, str(error).splitlines()[0]
        return failed_record(
            job, Failure("harness_gym", f"Ray lost the episode {_TRIES} times: {cause}")
        )

    def stop_hosts(self) -> None:
        with self._lock:
            hosts, self._hosts = self._hosts, []
            if hosts:
                closing = [host.actor.close.remote() for host in hosts]
                self._ray.wait(closing, num_returns=len(hosts), timeout=_SECONDS_TO_CLOSE)
            for host in hosts:
                self._ray.kill(host.actor)

    def close(self) -> None:
        try:
            self.stop_hosts()
        finally:
            if self._has_joined:
                self._ray.shutdown()

    def _join(self, address: str) -> None:
        fix = "start one with `ray start --head`, then pass 'auto' or its address"
        if address == "local":
            raise UsageError(f"the collector joins a Ray cluster and starts none; {fix}")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            self._ray.init(address=address, logging_level="error")
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise UsageError(f"no Ray cluster is at {address!r} ({error}); {fix}") from None

    def _host(self, place: int, lost: _Placed | None) -> _Placed:
        with self._lock:
            if not self._hosts:
                raise Stopped
            if self._hosts[place] is lost:
                self._ray.kill(lost.actor)
                # A dead node still counts as alive for a while.
                self._hosts[place] = self._start_host(self._cpus(), avoided=lost.node)
            return self._hosts[place]

    def _cpus(self) -> dict[str, float]:
        nodes = [node for node in self._ray.nodes() if node["Alive"]]
        cpus = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in nodes}
        if not any(cpus.values()):
            raise CollectionError("no living node of the Ray cluster has a CPU")
        return {node: count for node, count in cpus.items() if count}

    def _start_host(self, cpus: dict[str, float], avoided: str = "") -> _Placed:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        load = Counter(host.node for host in self._hosts)
        node = min(cpus, key=lambda node: (node == avoided, load[node] / cpus[node]))
        options = self._host_class.options(
            num_cpus=0,
            max_concurrency=self._slots + 1,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
        )
        return _Placed(options.remote(self._worker_setup, os.getcwd()), node)

    def _start_hosts(self, setup: WorkerSetup, concurrency: int) -> None:
        ray, cpus = self._ray, self._cpus()
        try:
            self._worker_setup = ray.put(setup.portable())
        except Exception as error:
            cause = str(error).splitlines()[0]
            raise UsageError(
                f"on Ray, the env, policy and play must be picklable: {cause}"
            ) from None
        count = min(concurrency, math.ceil(sum(cpus.values())))
        self._slots, self._host_class = math.ceil(concurrency / count), ray.remote(Host)
        for _ in range(count):
            self._hosts.append(self._start_host(cpus))
        try:
            for place, check in enumerate([host.actor.check.remote() for host in self._hosts]):
                self._await_check(place, check)
        except ray.exceptions.RayError as error:
            if isinstance(mistake := getattr(error, "cause", None), UsageError):
                raise UsageError(f"on a node of the Ray cluster: {mistake}") from None
            raise CollectionError(
                "a Ray node cannot play episodes; each needs harness-gym, the policy's code and "
                f"the tasks. {str(error).strip().splitlines()[-1]}"
            ) from error

    def _await_check(self, place: int, check: Any) -> None:
        """A node that has just died is still listed, so a new host can be lost at once."""
        for tries_left in reversed(range(_TRIES)):
            try:
                self._ray.get(check)
                return
            except self._ray.exceptions.RayError as error:
                if isinstance(error, self._ray.exceptions.RayTaskError) or not tries_left:
                    raise
            check = self._host(place, lost=self._hosts[place]).actor.check.remote()


class _RemoteWorker:
    def __init__(self, cluster: Cluster, place: int) -> None:
        self._cluster, self._place = cluster, place
        # Ray must not be shut down under a thread that is still waiting in it.
        self._cancellation = Cancellation(lambda: None)

    def play(self, job: Job, play: Play | None = None) -> EpisodeRecord:
        with self._cancellation.entered():
            return self._cluster.play(self._place, job)

    def stop(self) -> None:
        self._cancellation.cancel()
        self._cluster.stop_hosts()

    def wait(self, seconds: float) -> None:
        self._cancellation.wait(seconds)


class Host:
    """One process on a node, which plays several episodes at once."""

    def __init__(self, setup: WorkerSetup, folder: str) -> None:
        with suppress(OSError):
            # Relative paths then mean the same as on the driver, given a shared file system.
            os.chdir(folder)
        self._worker_setup, self._workers = setup, WorkerPool.of(setup)

    def check(self) -> None:
        build_env(self._worker_setup.env, self._worker_setup.env_kwargs).close()

    def play(self, job: Job) -> EpisodeRecord:
        try:
            return self._workers.play(job)
        except Stopped:
            # Ray takes anything but an `Exception` for a crash, and says so loudly.
            raise CollectionError("the run has stopped") from None

    def close(self) -> None:
        self._workers.close()
