"""The base class of every study, and the run that plays its episodes."""

import os
from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from harness_gym.report import Result
from harness_gym.report.report import PAGE
from harness_gym.rollouts import EpisodeRecord, Job, Spending
from harness_gym.rollouts.collector import Collector
from harness_gym.rollouts.failure_limit import GiveUpRule
from harness_gym.rollouts.jobs import with_ids
from harness_gym.rollouts.make_env import make_chat_env
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.rollouts.run_store import RunStore, mixed_in_words, run_folder
from harness_gym.rollouts.settings import described
from harness_gym.rollouts.worker import WorkerSetup
from harness_gym.runs.folder import MANIFEST, Manifest, StoredRun, kind_of, name_of
from harness_gym.runs.options import ClusterOptions, RunOptions
from harness_gym.runs.plan import Plan, sample_tasks
from harness_space import Space, UsageError

ResultT = TypeVar("ResultT", bound=Result)

# Every job is listed in memory before the first is played.
_MOST_EPISODES = 10_000_000
_FEW_REPEATS = 100
_WRITTEN_BY_ANY = (
    MANIFEST,
    "judgements.jsonl",
    "summary.json",
    "episodes.csv",
    "sections.json",
    PAGE,
)


class Study(RunOptions, Generic[ResultT]):
    """A subclass adds its options as fields, and writes `plan` and `run`."""

    kind: ClassVar[str] = ""
    """Names the study in its folder's manifest. One without a kind keeps only its episodes."""

    @abstractmethod
    def plan(self, env: Any) -> Plan:
        """Asks no model and writes nothing, since a dry run stops here. `env` is then closed."""

    @abstractmethod
    def run(self, run: "Run") -> ResultT:
        """Calls `run.play` as often as it needs."""

    def open_env(self) -> Any:
        """The env for `plan`, without Gymnasium's wrappers."""
        return make_chat_env(self.env, self.env_kwargs)

    def episodes_file(self) -> Path | None:
        """None if the study records no episodes of its own."""
        return run_folder(self.out) / EPISODES

    def own_files(self) -> list[Path]:
        """What it writes beside its episodes, which a fresh start moves away with them."""
        return [self.out / name for name in (*_WRITTEN_BY_ANY, f"{self.kind}.json")]

    def write(self, run: "Run", result: ResultT) -> None:
        """Stores the result, and the page with its sections."""
        run.write(result)

    def sample(self, tasks: Iterable[str]) -> list[str]:
        return sample_tasks(tasks, self.seed, self.limit)

    @property
    def model_name(self) -> str:
        return name_of(self.policy) if self.model is None else self.model

    def manifest(self, plan: Plan) -> Manifest:
        return Manifest(
            kind=self.kind,
            model=self.model_name,
            scripted=self.scripted,
            title=f"{self.kind.capitalize()} of {self.model_name}",
            space=_space_address(self.env_kwargs.get("space") or plan.space or "paper"),
            jobs=_ids(plan.jobs) if plan.at_most is None else [],
            harness_settings=described(plan.harness_settings),
            left_out=plan.left_out,
        )

    def setup(self, plan: Plan) -> WorkerSetup:
        return WorkerSetup(self.env, self.env_kwargs, self.policy, plan.play)

    def make_plan(self) -> Plan:
        with closing(self.open_env()) as env:
            self._check_size(env)
            plan = self.plan(env)
            # The levers' and the MDP's envs have no space.
            space = plan.space or getattr(env, "space", None)
            return replace(plan, space=space, left_out=len(getattr(env, "left_out", ())))

    def _check_size(self, env: Any) -> None:
        """Without listing the jobs, which is what would take too long."""
        for name in ("runs", "rollouts", "budget", "confirm_pairs"):
            episodes = asked = vars(self).get(name) or 0
            if name in ("runs", "rollouts") and asked > _FEW_REPEATS:
                episodes *= self.model_copy(update={name: 1}).plan(env).episodes
            if episodes > _MOST_EPISODES:
                raise UsageError(
                    f"{name} of {asked:,} asks for {episodes:,} episodes, and one run plays at "
                    f"most {_MOST_EPISODES:,}"
                )

    def execute(self) -> ResultT:
        """Plans the study, plays what its folder still lacks, and writes the result."""
        with Run(self, self.make_plan()).opened() as run:
            result = self.run(run)
            result.format = result.format or f"harness-gym/{self.kind}"
            result.model, result.scripted = self.model_name, self.scripted
            result.left_out, result.stopped_at_cap = run.plan.left_out, run.is_capped
            result.notes = [*run.spending.notes(), *result.notes]
            result.mixed = run.mixed()
            result.notes += [n for n in mixed_in_words(result.mixed) if n not in result.notes]
            self.write(run, result)
        return result


class Run:
    """Holds the folder's lock and manifest, the cap, the progress and the rule for giving up.

    A study made of others executes each with this run's `spending`, and they count as one.
    """

    def __init__(self, study: Study[Any], plan: Plan) -> None:
        self.plan, self.spending = plan, study.spending or Spending()
        self._study, self._plays = study, ExitStack()
        tasks = {job.task for job in plan.jobs}
        self.rule = (
            GiveUpRule(plan.give_up_after, tasks)
            if plan.give_up_after
            else GiveUpRule.usual(study.concurrency, tasks)
        )
        where = study if isinstance(study, ClusterOptions) else ClusterOptions()
        self._collector = Collector(
            study.setup(plan),
            self.rule,
            self.spending,
            study.concurrency,
            study.progress,
            where.ray,
            where.processes,
        )
        self.stored = StoredRun(study.episodes_file() or study.out / EPISODES, study.manifest(plan))
        self._has_manifest = bool(study.kind) and self.stored.episodes.name == EPISODES

    @contextmanager
    def opened(self) -> Iterator[Self]:
        """Refuses a folder that holds another run, before anything in it changes."""
        plan, study = self.plan, self._study
        with ExitStack() as stack:
            if file := study.episodes_file():
                self._collector.store = stack.enter_context(RunStore(file))
            elif self._has_manifest:
                # Only for its lock.
                stack.enter_context(RunStore(self.stored.episodes))
            if study.fresh and self.store is not None:
                self._set_aside(self.store)
            if self._has_manifest:
                self.stored = self.stored.resumed(self.store)
            if self.store is not None:
                self.store.check_records(
                    self._collector.settings, self.stored.manifest.jobs or None
                )
                self.store.check_edits(
                    self._collector.settings, self._collector.setup, study.keep_scores
                )
            listed = (name for name, _ in with_ids(plan.jobs)) if plan.at_most is None else None
            self.amend(mixed=self.store.mixed(listed) if self.store else [])
            with self.spending.counting(plan.episodes, plan.at_most is not None), self._plays:
                yield self

    def _set_aside(self, store: RunStore) -> None:
        """A run of another kind is not this one's to move."""
        held = kind_of(self.folder) if store.path.name == EPISODES else ""
        if held and held != self._study.kind:
            raise UsageError(
                f"{self.folder} holds a run of another kind, {held}; write somewhere else"
            )
        store.set_aside(self._study.own_files() if held else ())

    def mixed(self) -> list[str]:
        """The changes that some of its scores, or its parts', are older than."""
        changes = set(self.stored.manifest.mixed)
        for file in self.plan.parts or ():
            changes.update(part.mixed if (part := Manifest.read(file.parent)) else ())
        return sorted(changes)

    @property
    def store(self) -> RunStore | None:
        return self._collector.store

    @property
    def folder(self) -> Path:
        return self.stored.episodes.parent

    @property
    def is_capped(self) -> bool:
        return self.spending.is_capped

    def play(self, jobs: Iterable[Job], **env_kwargs: Any) -> Generator[EpisodeRecord, None, None]:
        """Yields each job's record, from the folder if it is scored there, until the cap.

        Nothing runs until you iterate. `env_kwargs` replace the study's own, for these jobs.
        """
        collector, asked = self._collector, self.stored.manifest.jobs
        if self.plan.at_most is not None and asked is not None:
            # Jobs that come one by one cannot be listed, so every episode in the folder counts.
            self.amend(jobs=[*asked, *_ids(jobs)] if isinstance(jobs, Sequence) else None)
        if env_kwargs:
            setup = replace(
                collector.setup, env_kwargs={**collector.setup.env_kwargs, **env_kwargs}
            )
            collector = replace(collector, setup=setup)
        return self._plays.enter_context(closing(collector.records(jobs)))

    def amend(self, **changes: Any) -> None:
        """Changes the manifest, on disk too."""
        self.stored = replace(self.stored, manifest=replace(self.stored.manifest, **changes))
        if self._has_manifest:
            self.stored.manifest.write(self.folder)

    def write(self, result: Result) -> None:
        if report := result.own_report():
            report.notes += self.spending.notes()
            report.summary |= {"stopped_at_cap": True} if self.is_capped else {}
        elif not self._study.kind:
            return
        elif self.store is None:
            report = result.page(self.stored.manifest.title)
            result.write(self.folder)
        else:
            self.amend(notes=[n for n in result.notes if n not in mixed_in_words(result.mixed)])
            report = self.stored.report(self.plan.space, result.sections())
            result.causes = report.summary["causes"]
            result.write(self.folder)
        report.write(self.folder)


def _ids(jobs: Iterable[Job]) -> list[str]:
    return [job_id for job_id, _ in with_ids(jobs)]


def _space_address(space: Space | str | os.PathLike[str]) -> str:
    if isinstance(space, Space):
        return space.name
    return os.path.abspath(space) if os.path.isfile(space) else os.fspath(space)
