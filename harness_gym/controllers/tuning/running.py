"""`tune` and `confirm`, from their arguments to the files that they leave."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

from harness_gym.controllers.levers.configuration import STATIC
from harness_gym.controllers.levers.controller import LeverController
from harness_gym.controllers.levers.env import LeversEnv, levers_env
from harness_gym.controllers.tuning.outcome import FEWEST_TASKS, Tuning, judged, with_unspent
from harness_gym.controllers.tuning.problems import HarnessProblem, LeverProblem, TuningProblem
from harness_gym.controllers.tuning.sections import tuning_sections
from harness_gym.controllers.tuning.session import TuningRun
from harness_gym.envs import HarnessEnv
from harness_gym.report import Report
from harness_gym.rollouts import EpisodeRecord, Job, Policy
from harness_gym.rollouts.building import EnvSource, build_env
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.rollouts.run_store import RunStore
from harness_gym.rollouts.spending import Plan, Spending
from harness_gym.rollouts.worker import WorkerSetup
from harness_gym.stats import smallest_effect
from harness_gym.storage.json_files import write_json
from harness_space.errors import UsageError, whole_number
from harness_space.hashing import stable_hash

DEFAULT_CONCURRENCY = 4


def tune(
    env: EnvSource,
    policy: Policy,
    *,
    out: str | os.PathLike[str],
    budget: int = 120,
    confirm_pairs: int | None = None,
    optimiser: str = "effects",
    start: str | None = None,
    warm: bool = False,
    baseline: LeverController | None = None,
    max_violations: int | None = None,
    limit: int | None = None,
    seed: int = 0,
    concurrency: int = DEFAULT_CONCURRENCY,
    model: str = "",
    scripted: bool = False,
    progress: bool = False,
    spending: Spending | None = None,
    **env_kwargs: Any,
) -> Tuning:
    """Searches for the best harness for a frozen model, and confirms it on held-out tasks.

    Args:
        env: An env id, or a function that makes an env. A levers env has its levers searched, and a
            chat env its harness space.
        policy: The frozen model.
        out: The run's folder. Calling again with the same folder resumes the run.
        budget: The most episodes in all, confirmation included.
        confirm_pairs: Pairs of episodes that compare the search's choice with `start`. By default
            they take a third of the budget.
        optimiser: `"effects"`, `"random"`, `"bandit"`, `"reinforce"` or `"static"`.
        start: The configuration to beat; the static levers or the base harness by default.
        warm: Whether the optimiser begins by favouring `start`.
        baseline: A result of `compile_static`. Its demonstrations join every episode, and the
            optimiser starts warm from it.
        max_violations: Ends the search once so many episodes have broken a rule.
        limit: Samples so many training tasks, and as many held-out ones.
        seed: Sets those samples, the search and the episodes' seeds.
        concurrency: How many episodes are played at once.
        model: The policy's name in the report.
        scripted: Marks the report as that of a script, and not of a model.
        progress: Whether to show progress on standard error.
        spending: Counts the run's tokens, and can cap them.
        **env_kwargs: Arguments for the env, such as `tasks`.

    Returns:
        The best configuration, the verdict, and the gain with its interval.
    """
    budget, seed = whole_number("budget", budget, 1), whole_number("seed", seed, 0)
    if confirm_pairs is None:
        confirm_pairs = max(budget // 6, min(FEWEST_TASKS, budget // 4))
    pairs = whole_number("confirm_pairs", confirm_pairs, 0)
    if budget <= 2 * pairs:
        raise UsageError(f"{pairs} confirming pairs leave none of {budget} episodes for the search")
    problem: TuningProblem
    with closing(build_env(env, env_kwargs)) as probe:
        core = probe.unwrapped
        if isinstance(core, LeversEnv):
            domain = core.family.profile(core.task_ids[0]).domain
            if baseline is not None and baseline.domain != domain:
                raise UsageError(f"the baseline is for {baseline.domain}, and the env for {domain}")
            controller = LeverController(
                domain,
                core.family.subtypes,
                optimiser,
                start=start or (baseline.start if baseline else STATIC),
                warm=warm or baseline is not None,
                demonstrations=baseline.demonstrations if baseline else core.demonstrations,
                weights=core.weights,
                max_violations=max_violations,
                seed=seed,
            )
            problem = LeverProblem(core, controller)
        elif not isinstance(core, HarnessEnv):
            raise UsageError("only a levers env or a chat env can be tuned")
        elif baseline is not None or max_violations is not None:
            raise UsageError("a baseline and a cap on violations go with a levers env")
        else:
            problem = HarnessProblem(core, optimiser, start, warm, seed)
    problem.sample(seed, limit)
    if not problem.training or (pairs and not problem.held_out):
        raise UsageError(f"{problem.source} needs both training and held-out tasks to be tuned on")

    spending = spending or Spending()
    spending.expect(_plan(problem, env, env_kwargs, policy, out, budget, pairs))
    with _store(out) as store:
        session = TuningRun(
            problem, env, env_kwargs, policy, store, seed, concurrency, progress, model, spending
        )
        searched = session.search(budget - 2 * pairs)
        is_testable = pairs and not problem.is_capped and not spending.is_capped
        compared = session.compare(pairs, _state(problem, searched)) if is_testable else []
        tuning = with_unspent(
            judged(problem, searched, compared), budget, problem.is_capped or spending.is_capped
        )
        _write(session, tuning, searched, compared, scripted)
        if problem.controller is not None:
            problem.controller.holds_start = bool(pairs) and not tuning.improved
            problem.controller.save(session.out / "controller.json")
    return tuning


def confirm(
    env: EnvSource,
    policy: Policy,
    controller: LeverController,
    *,
    out: str | os.PathLike[str],
    runs: int = 1,
    limit: int | None = None,
    seed: int = 0,
    concurrency: int = DEFAULT_CONCURRENCY,
    model: str = "",
    scripted: bool = False,
    progress: bool = False,
    spending: Spending | None = None,
    **env_kwargs: Any,
) -> Tuning:
    """Compares what a controller learnt with its starting levers, on held-out tasks.

    Args:
        env: A levers env's id, or a function that makes one.
        policy: The frozen model.
        controller: The trained controller.
        out: The run's folder. Calling again with the same folder resumes the run.
        runs: Pairs of episodes for each task.
        limit: Plays a sample of so many tasks.
        seed: Sets that sample and the episodes' seeds.
        concurrency: How many episodes are played at once.
        model: The policy's name in the report.
        scripted: Marks the report as that of a script, and not of a model.
        progress: Whether to show progress on standard error.
        spending: Counts the run's tokens, and can cap them.
        **env_kwargs: Arguments for the env, such as `tasks`.

    Returns:
        The verdict, and the gain with its interval.
    """
    runs, seed = whole_number("runs", runs, 1), whole_number("seed", seed, 0)
    controller = copy(controller)
    controller.holds_start = False
    with closing(build_env(env, env_kwargs)) as probe:
        problem = LeverProblem(levers_env(probe), controller)
    if not problem.held_out:
        raise UsageError(f"{problem.source} has no held-out tasks")
    problem.sample(seed, limit)
    pairs, spending = runs * len(problem.held_out), spending or Spending()
    spending.expect(_plan(problem, env, env_kwargs, policy, out, 2 * pairs, pairs))
    with _store(out) as store:
        session = TuningRun(
            problem, env, env_kwargs, policy, store, seed, concurrency, progress, model, spending
        )
        if session.stored("search"):
            raise UsageError(
                f"{out} holds a search, whose report this would replace; name a new folder"
            )
        compared = session.compare(pairs, _digest(json.dumps(controller.to_dict())))
        tuning = judged(problem, [], compared)
        _write(session, tuning, [], compared, scripted)
    return tuning


def _plan(
    problem: TuningProblem,
    env: EnvSource,
    env_kwargs: Mapping[str, Any],
    policy: Policy,
    out: str | os.PathLike[str],
    episodes: int,
    pairs: int,
) -> Plan:
    sample = [Job(task, problem.start, 0) for task in problem.training or problem.held_out]
    effect = partial(smallest_effect, pairs, pairs, min(pairs, len(problem.held_out)))
    setup = WorkerSetup(env, env_kwargs, policy, problem.play)
    return Plan(setup, sample, Path(out, EPISODES), episodes, effect if pairs else None)


def _state(problem: TuningProblem, searched: Sequence[EpisodeRecord]) -> str:
    """A longer search has other memories, so its confirmation must be played afresh."""
    jobs = sorted(record.job for record in searched if record.score is not None)
    return _digest(*jobs, *map(problem.recommend, problem.held_out))


def _digest(*parts: str) -> str:
    return f"{stable_hash(*parts):032x}"[:8]


def _store(out: str | os.PathLike[str]) -> RunStore:
    folder = Path(out)
    for name in ("controller.json", "log.sqlite"):
        if (folder / name).exists() and not (folder / EPISODES).exists():
            raise UsageError(f"{folder} holds the {name} of another run; write somewhere else")
    return RunStore(folder / EPISODES)


def _write(
    session: TuningRun,
    tuning: Tuning,
    searched: Sequence[EpisodeRecord],
    compared: Sequence[EpisodeRecord],
    scripted: bool,
) -> None:
    problem = session.problem
    write_json(session.out / "tuning.json", {**tuning.to_dict(), "scripted": scripted})
    note = "Overall scores pool every episode of the run. Only the Result section is held out."
    Report(
        [*searched, *compared],
        title=f"Tuning on {problem.source}",
        model=session.model,
        scripted=scripted,
        notes=[tuning.verdict, *session.spending.notes(), *([note] if searched else [])],
        space=problem.space,
        sections=tuning_sections(problem, tuning, searched, compared),
    ).write(session.out)
