"""Plays a tuning run's episodes through the collector, and takes up where its folder left off."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness_gym.controllers.levers.log import TrajectoryLog
from harness_gym.controllers.tuning.problems import TuningProblem
from harness_gym.rollouts import EpisodeRecord, Job, Policy, Spending, collect
from harness_gym.rollouts.building import EnvSource
from harness_gym.rollouts.giving_up import GiveUpRule
from harness_gym.rollouts.run_store import RunStore
from harness_gym.rollouts.settings import RunSettings, differences
from harness_space import UsageError
from harness_space.hashing import stable_hash

# A search has few episodes to lose.
_GIVE_UP_AFTER = 8


@dataclass
class TuningRun:
    problem: TuningProblem
    env: EnvSource
    env_kwargs: Mapping[str, Any]
    policy: Policy
    store: RunStore
    seed: int
    concurrency: int
    progress: bool
    model: str
    spending: Spending
    log: TrajectoryLog | None = None

    def __post_init__(self) -> None:
        self.model = self.model or getattr(self.policy, "settings", {}).get("model", "")

    @property
    def out(self) -> Path:
        return self.store.folder

    def search(self, episodes: int) -> list[EpisodeRecord]:
        """Each choice waits for a free worker, so it draws on every episode that has finished."""
        problem = self.problem
        records = self.stored("search")
        if len(records) > episodes:
            raise UsageError(
                f"{self.out} holds a search of {len(records)} episodes, and this budget allows "
                f"{episodes}. Raise the budget, or write somewhere else."
            )
        for record in records:
            problem.learn(record)
            self.spending.add(record, is_resumed=True)
            self._log(record)
        done = {record.labels["episode"] for record in records}
        numbers = [n for n in range(episodes) if n not in done][: episodes - len(records)]

        def jobs() -> Iterator[Job]:
            for number in numbers:
                if problem.is_capped:
                    return
                task = self._nth_task(problem.training, number)
                name, probability = problem.choose(task, number)
                yield self._job("search", number, task, name, number, probability=probability)

        for record in self._play(jobs()):
            problem.learn(record)
            records.append(record)
        return records

    def compare(self, pairs: int, state: str) -> list[EpisodeRecord]:
        """The candidate, which `state` names, and the start, on the same tasks and seeds."""
        problem, jobs = self.problem, []
        self.stored("confirm")
        for pair in range(pairs):
            task = self._nth_task(problem.held_out, pair)
            for side, name in enumerate(dict.fromkeys([problem.start, problem.recommend(task)])):
                number = 2 * pair + side
                jobs.append(self._job("confirm", number, task, name, pair, state=state))
        return list(self._play(jobs))

    def _job(self, phase: str, number: int, task: str, name: str, draw: int, **more: Any) -> Job:
        labels = {"phase": phase, "episode": number, "tuning": self._settings, **more}
        return Job(task, name, stable_hash(self.seed, phase, draw) % 2**31, labels)

    @property
    def _settings(self) -> dict[str, Any]:
        return {**self.problem.settings, "seed": self.seed}

    def _nth_task(self, tasks: Sequence[str], number: int) -> str:
        lap, place = divmod(number, len(tasks))
        return sorted(tasks, key=lambda task: stable_hash(self.seed, lap, task))[place]

    def stored(self, phase: str) -> list[EpisodeRecord]:
        return [record for record in self._earlier if record.labels["phase"] == phase]

    @cached_property
    def _earlier(self) -> list[EpisodeRecord]:
        records = self.store.records.all_finished()
        if not all("tuning" in record.labels for record in records):
            raise UsageError(f"{self.store.path} is not from a tuning run; write somewhere else")
        run = RunSettings(self.env, self.env_kwargs, self.policy, self.problem.play)
        self.store.check_records(run)
        for record in records:
            self.store.refuse_changes(self._changes(record))
        return records

    def _changes(self, record: EpisodeRecord) -> list[str]:
        changes = differences(record.labels["tuning"], self._settings)
        if changes or self.problem.controller is None:
            return changes
        # Weights that came as an object, or inside an env's maker, are in no run's settings.
        weights = asdict(self.problem.controller.weights)
        changes = differences(record.evidence.get("weights", {}), weights)
        return [f"the weight of {change}" for change in changes]

    def _play(self, jobs: Iterable[Job]) -> Iterator[EpisodeRecord]:
        played = collect(
            self.env,
            self.policy,
            jobs,
            env_kwargs=self.env_kwargs,
            out=self.store,
            concurrency=self.concurrency,
            progress=self.progress,
            play=self.problem.play,
            give_up_after=GiveUpRule(_GIVE_UP_AFTER),
            spending=self.spending,
        )
        with closing(played):
            for record in played:
                self._log(record)
                yield record

    def _log(self, record: EpisodeRecord) -> None:
        if self.problem.controller is None:
            return
        if self.log is None:
            name = self.problem.controller.name
            run_id = f"{name}-{self.seed}"
            self.log = TrajectoryLog(self.out / "log.sqlite", run_id, name, self.model)
        labels = record.labels
        phase = " ".join(filter(None, [labels["phase"], labels.get("state")]))
        self.log.add(record, labels["episode"], labels.get("probability", 1.0), phase)
