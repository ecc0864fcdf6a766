"""Plays a design, and reports on it."""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, cast

from harness_gym.envs import HarnessEnv
from harness_gym.evaluation.design import (
    Design,
    fixed_design,
    outside_design,
    sample_tasks,
    shifted_design,
    smallest_effect_of,
)
from harness_gym.evaluation.folder import Manifest, StoredRun, name_of
from harness_gym.report import Section
from harness_gym.rollouts import Policy, collect, run_episode
from harness_gym.rollouts.building import EnvSource, make_chat_env
from harness_gym.rollouts.giving_up import GiveUpRule
from harness_gym.rollouts.jobs import with_ids
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.rollouts.run_store import RunStore, run_folder
from harness_gym.rollouts.settings import RunSettings
from harness_gym.rollouts.spending import Plan, Spending
from harness_gym.rollouts.worker import Play, WorkerSetup
from harness_space import Space, UsageError, harness_set
from harness_space.errors import whole_number

SHIFTED = "shifted"


def evaluate(
    env: EnvSource,
    policy: Policy | None = None,
    *,
    out: str | os.PathLike[str],
    harnesses: str | Iterable[str] | None = None,
    runs: int | None = None,
    budget: int | None = None,
    limit: int | None = None,
    base: bool | None = None,
    seed: int = 0,
    model: str | None = None,
    scripted: bool = False,
    judge: Policy | None = None,
    play: Play = run_episode,
    outside: Sequence[str] | None = None,
    concurrency: int = 16,
    ray: str | bool | None = None,
    processes: int | None = None,
    progress: bool = False,
    title: str | None = None,
    notes: Iterable[str] = (),
    sections: Iterable[Section] = (),
    spending: Spending | None = None,
    **env_kwargs: Any,
) -> dict[str, Any]:
    """Plays a policy under many harnesses, and writes a report on which parts it leans on.

    `docs/evaluation.md` describes the designs, the statistics and the files.

    Args:
        env: An env id, or a function that makes an env.
        policy: A callable from an observation to a reply, such as an `OpenAIPolicy`. It may be left
            out if `play` needs none.
        out: The run's folder. Calling again with the same folder resumes the run.
        harnesses: A set's name, or harnesses' names. By default each task gets a balanced 18 of its
            own.
        runs: Episodes for each task and harness; 1 by default.
        budget: The exact number of episodes in all, in place of `runs`.
        limit: Plays a sample of so many tasks.
        base: Whether each task also gets an episode under the base harness. It does by default
            under the default design and `heldout`.
        seed: Sets the sample, each task's harnesses and the episodes' seeds.
        model: The policy's name in the report.
        scripted: Marks the report as that of a script, and not of a model.
        judge: A policy that grades each transcript on six kinds of behaviour.
        play: Plays one episode in place of `run_episode`, and has its signature.
        outside: Names of harnesses, for `play`, that are in no space.
        concurrency: How many episodes are played at once.
        ray: A Ray cluster's address, or True for the one that is running.
        processes: How many processes share the episodes; see `collect`.
        progress: Whether to show progress on standard error.
        title: The report's title.
        notes: Sentences to show under the report's title.
        sections: Further sections for the report.
        spending: Counts the run's tokens, and can cap them.
        **env_kwargs: Arguments for the env, such as `tasks`.

    Returns:
        The contents of `summary.json`, such as `score`, `effects` and `findings`.
    """
    if not callable(policy) and play is run_episode:
        raise UsageError("policy must be a callable from an observation to an action")
    if runs is not None and budget is not None:
        raise UsageError("give a number of runs or a budget of episodes, not both")
    if outside is not None and (harnesses is not None or base or play is run_episode):
        raise UsageError("outside harnesses need a `play` function, and take no harnesses or base")
    seed = whole_number("seed", seed, 0)
    limit = None if limit is None else whole_number("limit", limit, 1)
    folder = run_folder(out)

    with closing(make_chat_env(env, env_kwargs)) as core:
        space, tasks = core.space, sample_tasks(core.task_ids, seed, limit)
        if outside is None:
            design = _design(core, harnesses, base, seed)
        else:
            design = outside_design([outside] if isinstance(outside, str) else outside, seed)
    if budget is None:
        jobs = design.jobs(tasks, 1 if runs is None else whole_number("runs", runs, 1))
    else:
        jobs = design.jobs_within(tasks, whole_number("budget", budget, 1))

    spending = spending or Spending()
    setup = WorkerSetup(env, env_kwargs, cast(Policy, policy), play)
    effect = partial(smallest_effect_of, jobs, space)
    spending.expect(Plan(setup, jobs, folder / EPISODES, smallest_effect=effect))
    asked = Manifest(
        model=name_of(play if policy is None else policy) if model is None else model,
        scripted=scripted,
        title=title,
        notes=[notes] if isinstance(notes, str) else list(notes),
        space=_space_address(env_kwargs.get("space", space)),
        jobs=[job_id for job_id, _ in with_ids(jobs)],
        harness_settings=_settings_of(play),
    )
    sections = list(sections)
    with RunStore(folder / EPISODES) as store:
        run = StoredRun.resumed(store, asked)
        records = collect(
            env,
            setup.policy,
            jobs,
            env_kwargs=env_kwargs,
            out=store,
            concurrency=concurrency,
            progress=progress,
            ray=ray,
            play=play,
            give_up_after=GiveUpRule.usual(whole_number("concurrency", concurrency, 1), tasks),
            processes=processes,
            spending=spending,
        )
        store.check_records(RunSettings(env, env_kwargs, policy, play), asked.jobs)
        run.manifest.write(folder)
        with closing(records):
            if judge is None:
                report = run.report(space, sections, records)
            else:
                deque(records, maxlen=0)
                if not spending.is_capped:
                    run = run.judged_by(judge, concurrency=concurrency, progress=progress)
                report = run.report(space, sections)
        if spending.is_capped:
            report.notes += spending.notes()
            report.summary["stopped_at_cap"] = True
        if run.additions and not sections:
            report.rewrite(folder)
        else:
            report.write(folder)
    return report.summary


def _design(
    core: HarnessEnv, harnesses: str | Iterable[str] | None, base: bool | None, seed: int
) -> Design:
    space = core.space
    if harnesses == SHIFTED or (
        harnesses is None and core.harnesses == harness_set("train", space)
    ):
        return shifted_design(space, seed, base is not False)
    chosen = core.harnesses if harnesses is None else harness_set(harnesses, space)
    if base is None:
        # Whoever lists harnesses by name gets exactly those.
        base = any(chosen == harness_set(name, space) for name in space.sets)
    return fixed_design(chosen, seed, base)


def _settings_of(play: Play) -> dict[str, dict[str, Any]]:
    """`play` may be a method of something that has them, as a `Lineup` does."""
    return getattr(getattr(play, "__self__", play), "harness_settings", {})


def _space_address(space: Space | str | os.PathLike[str]) -> str:
    if isinstance(space, Space):
        return space.name
    return os.path.abspath(space) if os.path.isfile(space) else os.fspath(space)
