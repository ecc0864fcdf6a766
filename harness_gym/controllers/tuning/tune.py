"""The search for a configuration, and its confirmation on held-out tasks."""

import json
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import SkipValidation

from harness_gym.controllers.levers.configuration import STATIC
from harness_gym.controllers.levers.controller import LeverController
from harness_gym.controllers.levers.env import LEVERS_ENV, LeversEnv, levers_env
from harness_gym.controllers.levers.log import TrajectoryLog
from harness_gym.controllers.tuning.problems import HarnessProblem, LeverProblem, TuningProblem
from harness_gym.controllers.tuning.result import FEWEST_TASKS, Tuning
from harness_gym.envs import HarnessEnv
from harness_gym.rollouts import EpisodeRecord, Job, Policy, read_records
from harness_gym.rollouts.make_env import EnvSource, build_env
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.rollouts.run_store import RunStore
from harness_gym.rollouts.settings import differences
from harness_gym.runs import NO_FLAG, Count, Plan, Run, Study
from harness_gym.runs.folder import Manifest
from harness_gym.runs.options import Whole
from harness_gym.stats import smallest_effect
from harness_space import UsageError
from harness_space.hashing import stable_hash

# A search has few episodes to lose.
_GIVE_UP_AFTER = 8


def tune(env: EnvSource, policy: Policy, **options: Any) -> Tuning:
    """Searches for the best harness for a frozen model, and confirms it on held-out tasks.

    Args:
        env: An env id, or a function that makes an env. A levers env has its levers searched, and a
            chat env its harness space.
        policy: The frozen model.
        **options: The fields of `Search`, of which `out` is required, and arguments for the env.

    Returns:
        The best configuration, the verdict, and the gain with its interval.
    """
    return Search(env=env, policy=policy, **options).execute()


def confirm(env: EnvSource, policy: Policy, controller: LeverController, **options: Any) -> Tuning:
    """Compares what a controller learnt with its starting levers, on held-out tasks.

    Args:
        env: A levers env's id, or a function that makes one.
        policy: The frozen model.
        controller: The trained controller.
        **options: The fields of `Confirmation`, of which `out` is required, and arguments for the
            env.

    Returns:
        The verdict, and the gain with its interval.
    """
    return Confirmation(env=env, policy=policy, controller=controller, **options).execute()


class TuningStudy(Study[Tuning]):
    """What a search and a confirmation share."""

    kind = "tuning"

    env: SkipValidation[EnvSource] = LEVERS_ENV
    """An env id. In Python, it may be a function that makes an env."""
    limit: Count | None = None
    """Sample this many tasks on each side of the split."""
    concurrency: Count = 4
    """Episodes at once."""

    def open_env(self) -> Any:
        return build_env(self.env, self.env_kwargs).unwrapped

    def manifest(self, plan: Plan) -> Manifest:
        return replace(super().manifest(plan), title=f"Tuning on {self._problem.source}")

    def own_files(self) -> list[Path]:
        return [*super().own_files(), *self.out.glob("log.sqlite*")]

    def _plan(self, problem: TuningProblem, searches: int, pairs: int) -> Plan:
        self._problem, self._pairs = problem, pairs
        self._settings = {**problem.settings, "seed": self.seed}
        self._check_folder(searches)
        effect = partial(smallest_effect, pairs, pairs, min(pairs, len(problem.held_out)))
        return Plan(
            [Job(task, problem.start, 0) for task in problem.training or problem.held_out],
            problem.play,
            at_most=searches + 2 * pairs,
            smallest_effect=effect if pairs else None,
            give_up_after=_GIVE_UP_AFTER,
            space=problem.space,
        )

    def _check_folder(self, searches: int) -> None:
        out, searched = self.out, 0
        if not (out / EPISODES).exists():
            for name in ("controller.json", "log.sqlite"):
                if (out / name).exists():
                    raise UsageError(f"{out} holds the {name} of another run; write somewhere else")
            return
        if self.fresh:
            return
        store = RunStore(out / EPISODES, lock=False)
        for record in (each for each in read_records(out) if each.score is not None):
            if "tuning" not in record.labels:
                raise UsageError(f"{store.path} is not from a tuning run; write somewhere else")
            store.refuse_changes(differences(record.labels["tuning"], self._settings))
            store.refuse_changes(self._problem.changes_since(record))
            searched += record.labels["phase"] == "search"
        if searched > searches:
            raise UsageError(
                f"{out} holds a search of {searched} episodes, and this run allows {searches}. "
                "Write somewhere else, or raise the search's budget."
            )

    def _compare(self, run: Run, *state: str) -> list[EpisodeRecord]:
        """The candidate, which `state` identifies, and the start, on the same tasks and seeds."""
        problem, digest, jobs = self._problem, f"{stable_hash(*state):032x}"[:8], []
        for pair in range(self._pairs):
            task = self._nth_task(problem.held_out, pair)
            for side, name in enumerate(dict.fromkeys([problem.start, problem.recommend(task)])):
                jobs.append(self._job("confirm", 2 * pair + side, task, name, pair, state=digest))
        return list(self._logged(run.play(jobs)))

    def _result(
        self, run: Run, searched: list[EpisodeRecord], compared: list[EpisodeRecord]
    ) -> Tuning:
        # The folder may also hold the confirmation of a shorter search.
        run.amend(jobs=[record.job for record in (*searched, *compared)])
        return Tuning.of(self._problem, searched, compared)

    def _job(self, phase: str, number: int, task: str, name: str, draw: int, **more: Any) -> Job:
        labels = {"phase": phase, "episode": number, "tuning": self._settings, **more}
        return Job(task, name, stable_hash(self.seed, phase, draw) % 2**31, labels)

    def _nth_task(self, tasks: Sequence[str], number: int) -> str:
        lap, place = divmod(number, len(tasks))
        return sorted(tasks, key=lambda task: stable_hash(self.seed, lap, task))[place]

    def _logged(self, records: Iterable[EpisodeRecord]) -> Iterator[EpisodeRecord]:
        controller, log = self._problem.controller, None
        for record in records:
            if controller is not None:
                name, labels = controller.name, record.labels
                log = log or TrajectoryLog(
                    self.out / "log.sqlite", f"{name}-{self.seed}", name, self.model_name
                )
                phase = " ".join(filter(None, [labels["phase"], labels.get("state")]))
                log.add(record, labels["episode"], labels.get("probability", 1.0), phase)
            yield record


class Search(TuningStudy):
    """Searches on training tasks, and then confirms its choice."""

    budget: Count = 120
    """The most episodes in all, confirmation included."""
    confirm_pairs: Whole | None = None
    """Held-out pairs, of the search's choice and the start. Default: a sixth of the budget."""
    optimiser: str = "effects"
    """effects (ours), random, bandit, reinforce or static."""
    start: str | None = None
    """The configuration to beat. Default: the static levers, or the base harness."""
    warm: bool = False
    """Begin by favouring the start."""
    baseline: Annotated[LeverController | None, NO_FLAG] = None
    """A result of `compile_static`. Its demonstrations join every episode, and it starts warm."""
    max_violations: Count | None = None
    """End the search once so many episodes have broken a rule."""

    def own_files(self) -> list[Path]:
        return [*super().own_files(), self.out / "controller.json"]

    def plan(self, env: Any) -> Plan:
        budget, pairs = self.budget, self.confirm_pairs
        if pairs is None:
            pairs = max(budget // 6, min(FEWEST_TASKS, budget // 4))
        if budget <= 2 * pairs:
            raise UsageError(f"{pairs} confirming pairs leave none of {budget} episodes to search")
        problem = self._problem_in(env)
        problem.sample(self.seed, self.limit)
        if not problem.training or (pairs and not problem.held_out):
            raise UsageError(f"{problem.source} needs both training and held-out tasks to be tuned")
        return self._plan(problem, budget - 2 * pairs, pairs)

    def run(self, run: Run) -> Tuning:
        problem, searched, compared = self._problem, self._search(run), []
        if self._pairs and not problem.is_capped and not run.is_capped:
            # A longer search has other memories, so its confirmation must be played afresh.
            jobs = sorted(record.job for record in searched if record.score is not None)
            compared = self._compare(run, *jobs, *map(problem.recommend, problem.held_out))
        tuning = self._result(run, searched, compared)
        tuning.explain_unspent(self.budget, problem.is_capped or run.is_capped)
        if problem.controller is not None:
            problem.controller.holds_start = bool(self._pairs) and not tuning.improved
            problem.controller.save(self.out / "controller.json")
        return tuning

    def _problem_in(self, env: Any) -> TuningProblem:
        baseline = self.baseline
        if isinstance(env, HarnessEnv):
            if baseline is not None or self.max_violations is not None:
                raise UsageError("a baseline and a cap on violations go with a levers env")
            return HarnessProblem(env, self.optimiser, self.start, self.warm, self.seed)
        if not isinstance(env, LeversEnv):
            raise UsageError("only a levers env or a chat env can be tuned")
        if baseline is not None and baseline.domain != env.domain:
            raise UsageError(f"the baseline is for {baseline.domain}, and the env for {env.domain}")
        controller = LeverController(
            env.domain,
            env.family.subtypes,
            self.optimiser,
            start=self.start or (baseline.start if baseline else STATIC),
            warm=self.warm or baseline is not None,
            demonstrations=(baseline or env).demonstrations,
            weights=env.weights,
            max_violations=self.max_violations,
            seed=self.seed,
        )
        return LeverProblem(env, controller)

    def _search(self, run: Run) -> list[EpisodeRecord]:
        """Each choice waits for a free worker, so it draws on every episode that has finished."""
        problem, episodes = self._problem, self.budget - 2 * self._pairs
        stored = run.store.records.all_finished() if run.store else []
        records = [record for record in stored if record.labels["phase"] == "search"]
        for record in self._logged(records):
            problem.learn(record)
            run.spending.add(record, is_resumed=True)
        done = {record.labels["episode"] for record in records}
        numbers = [n for n in range(episodes) if n not in done][: episodes - len(records)]

        def jobs() -> Iterator[Job]:
            for number in numbers:
                if problem.is_capped:
                    return
                task = self._nth_task(problem.training, number)
                name, probability = problem.choose(task, number)
                yield self._job("search", number, task, name, number, probability=probability)

        for record in self._logged(run.play(jobs())):
            problem.learn(record)
            records.append(record)
        return records


class Confirmation(TuningStudy):
    """Compares a trained controller with its starting levers."""

    controller: Annotated[LeverController, NO_FLAG]
    """The trained controller."""
    runs: Count = 1
    """Pairs of episodes on each held-out task."""

    def plan(self, env: Any) -> Plan:
        self._learnt = copy(self.controller)
        self._learnt.holds_start = False
        problem = LeverProblem(levers_env(env), self._learnt)
        problem.sample(self.seed, self.limit)
        if not problem.held_out:
            raise UsageError(f"{problem.source} has no held-out tasks")
        return self._plan(problem, 0, self.runs * len(problem.held_out))

    def run(self, run: Run) -> Tuning:
        return self._result(run, [], self._compare(run, json.dumps(self._learnt.to_dict())))
