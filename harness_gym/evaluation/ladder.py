"""Evaluates a model on each rung of the ladder, and reports on them together."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from harness_gym.envs.core.transcript import printable
from harness_gym.evaluation.design import fixed_design, sample_tasks
from harness_gym.evaluation.folder import StoredRun, name_of
from harness_gym.evaluation.running import evaluate
from harness_gym.report import Report
from harness_gym.report.additions import PAGE
from harness_gym.report.ladder import (
    BASE,
    HELD_OUT,
    UNSEEN,
    Ladder,
    ladder_figures,
    ladder_lines,
    ladder_section,
)
from harness_gym.report.rows import Row, row_of
from harness_gym.rollouts import Policy, run_episode
from harness_gym.rollouts.building import EnvSource, make_chat_env
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.rollouts.run_store import run_folder
from harness_gym.rollouts.spending import Plan, Spending
from harness_gym.rollouts.worker import WorkerSetup
from harness_gym.stats.power import smallest_effect
from harness_gym.storage import formats
from harness_gym.storage.json_files import write_json
from harness_space import UsageError, harness_set
from harness_space.errors import whole_number

LADDER = "ladder.json"

_PathLike = str | os.PathLike[str]
_FIXED_BY_THE_LADDER = ("space", "harnesses", "base", "budget", "play", "outside")


def evaluate_ladder(
    env: EnvSource,
    policy: Policy,
    *,
    out: _PathLike,
    programs: _PathLike | Iterable[_PathLike] = (),
    runs: int | None = None,
    limit: int | None = None,
    seed: int = 0,
    model: str | None = None,
    scripted: bool = False,
    judge: Policy | None = None,
    concurrency: int = 16,
    ray: str | bool | None = None,
    processes: int | None = None,
    progress: bool = False,
    notes: Iterable[str] = (),
    spending: Spending | None = None,
    **env_kwargs: Any,
) -> Ladder:
    """Scores a policy on ever less familiar harnesses, to show how much it has memorised.

    `out/heldout` gets an evaluation under the base harness and the paper's held-out set, and
    `out/unseen` one under the same 18 names in the unseen space.

    Args:
        env: An env id, or a function that makes an env.
        policy: A callable from an observation to a reply, such as an `OpenAIPolicy`.
        out: The run's folder. Calling again with the same folder resumes the run.
        programs: Folders that `harness-gym blackbox` wrote for this model. Each program in them
            becomes a further rung.
        runs: Episodes for each task and harness; 1 by default.
        limit: Plays a sample of so many tasks.
        seed: Sets that sample and the episodes' seeds.
        model: The policy's name in the report.
        scripted: Marks the report as that of a script, and not of a model.
        judge: A policy that grades each transcript on six kinds of behaviour.
        concurrency: How many episodes are played at once.
        ray: A Ray cluster's address, or True for the one that is running.
        processes: How many processes share the episodes; see `collect`.
        progress: Whether to show progress on standard error.
        notes: Sentences to show under the report's title.
        spending: Counts the run's tokens, and can cap them.
        **env_kwargs: Arguments for the env, such as `tasks`.

    Returns:
        The contents of `ladder.json`. Its `memorised` is the drop from the held-out set to unseen
        draws, with an interval.
    """
    if given := [name for name in _FIXED_BY_THE_LADDER if env_kwargs.pop(name, None) is not None]:
        raise UsageError(
            f"the ladder chooses its own harnesses, so it takes no {given[0]}; "
            "set its size with limit and runs"
        )
    folder, model = run_folder(out), name_of(policy) if model is None else model
    if (folder / EPISODES).exists():
        raise UsageError(f"{folder} holds an evaluation and its report; write somewhere else")
    seed, runs = whole_number("seed", seed, 0), whole_number("runs", 1 if runs is None else runs, 1)
    limit = None if limit is None else whole_number("limit", limit, 1)
    on_paper = {**env_kwargs, "space": "paper"}
    with closing(make_chat_env(env, on_paper)) as core:
        tasks, source = sample_tasks(core.task_ids, seed, limit), core.family.source
    folders = [programs] if isinstance(programs, str | os.PathLike) else programs
    outside, remarks = _program_rungs(folders, source, model)

    spending, held_out = spending or Spending(), harness_set("heldout")
    designs = (fixed_design(held_out, seed, with_base) for with_base in (True, False))
    jobs = [job for design in designs for job in design.jobs(tasks, runs)]
    setup, per_rung = WorkerSetup(env, on_paper, policy, run_episode), len(jobs) // 2
    effect = partial(smallest_effect, per_rung, per_rung, len(tasks))
    spending.expect(Plan(setup, jobs, smallest_effect=effect, spans_runs=True))
    notes = [notes] if isinstance(notes, str) else list(notes)
    rungs: dict[str, list[Row]] = {BASE: [], HELD_OUT: [], UNSEEN: []}
    for rung, name, space in ((HELD_OUT, "heldout", "paper"), (UNSEEN, "unseen", "unseen")):
        if spending.stops_before(len(held_out)):
            break
        evaluate(
            env,
            policy,
            out=folder / name,
            harnesses="heldout",
            base=rung == HELD_OUT,
            runs=runs,
            limit=limit,
            seed=seed,
            model=model,
            scripted=scripted,
            judge=judge,
            concurrency=concurrency,
            ray=ray,
            processes=processes,
            progress=progress,
            notes=notes,
            spending=spending,
            space=space,
            **env_kwargs,
        )
        for row in map(row_of, StoredRun.at(folder / name).records()):
            rungs[BASE if row.is_reference else rung].append(row)
    remarks += spending.notes()

    about = {"model": model, "scripted": scripted, "source": source, "notes": notes + remarks}
    result = formats.LADDER.stamped(about | ladder_figures(rungs | outside))
    write_json(folder / LADDER, result)
    _report(result).write(folder)
    return result


def ladder_text(result: Ladder, folder: Path) -> str:
    lines = ["These numbers come from a scripted policy."] * result["scripted"] + result["notes"]
    lines += ["The ladder, in points out of 100:", *ladder_lines(result)]
    return printable("\n".join([*lines, "", f"Report: {folder / PAGE}"]))


def _report(result: Ladder) -> Report:
    return Report(
        title=f"The ladder for {result['model']}",
        model=result["model"],
        scripted=result["scripted"],
        notes=[*result["notes"], "The folders heldout and unseen have the reports with episodes."],
        sections=[ladder_section(result)],
    )


def _program_rungs(
    folders: Iterable[_PathLike], source: str, model: str
) -> tuple[dict[str, list[Row]], list[str]]:
    """Each program's episodes, and what the reader should know of them."""
    rungs, remarks = defaultdict(list), []
    composed = {harness.name for harness in harness_set("all")}
    for folder in dict.fromkeys(map(Path, folders)):
        run = StoredRun.at(folder)
        rows = [row for row in map(row_of, run.records()) if row.harness not in composed]
        if not rows:
            raise UsageError(f"{folder} has no episode of a program; see `harness-gym blackbox`")
        if others := {row.source for row in rows} - {"", source}:
            raise UsageError(f"{folder} was played on {min(others)}, and this ladder on {source}")
        if run.manifest.model != model:
            remarks.append(f"The programs in {folder} ran {run.manifest.model}, not {model}.")
        for row in rows:
            rungs[f"the program {row.harness}"].append(row)
    return rungs, remarks
