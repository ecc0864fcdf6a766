"""Evaluates a model on each rung of the ladder, and reports on them together."""

import os
from collections import Counter, defaultdict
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
from harness_gym.storage.json_files import read_stamped, write_json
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
    first, second = (fixed_design(held_out, seed, base).jobs(tasks, runs) for base in (True, False))
    parts = {folder / "heldout" / EPISODES: first, folder / "unseen" / EPISODES: second}
    setup = WorkerSetup(env, on_paper, policy, run_episode)
    effect = partial(smallest_effect, len(second), len(second), len(tasks))
    spending.expect(
        Plan(setup, first + second, smallest_effect=effect, spans_runs=True, parts=parts)
    )
    notes = [notes] if isinstance(notes, str) else list(notes)

    def play(name: str, **own: Any) -> list[Row]:
        evaluate(
            env,
            policy,
            out=folder / name,
            harnesses="heldout",
            seed=seed,
            model=model,
            scripted=scripted,
            concurrency=concurrency,
            ray=ray,
            processes=processes,
            progress=progress,
            notes=notes,
            spending=spending,
            **own,
            **env_kwargs,
        )
        return [row_of(record) for record in StoredRun.at(folder / name).records()]

    with spending.holding_back(len(second) / (len(first) + len(second))):
        seen = play("heldout", space="paper", base=True, runs=runs, limit=limit, judge=judge)
    if was_capped := spending.is_capped:
        groups = Counter(task for task, _ in _groups(seen))
        runs, limit, judge = max(groups.values()), len(groups), None
    unseen, spending.is_capped = [], False
    if (folder / "unseen" / EPISODES).exists() or not spending.stops_before(len(held_out)):
        unseen = play("unseen", space="unseen", base=False, runs=runs, limit=limit, judge=judge)
    spending.is_capped |= was_capped
    # A cap may stop either half a little before the other.
    shared = _groups(seen) & _groups(unseen or seen)
    seen, unseen = ([r for r in rows if (r.task, r.seed) in shared] for rows in (seen, unseen))
    rungs = {
        BASE: [row for row in seen if row.is_reference],
        HELD_OUT: [row for row in seen if not row.is_reference],
        UNSEEN: unseen,
    }
    remarks += spending.notes()

    about = {"model": model, "scripted": scripted, "source": source, "notes": notes + remarks}
    result = formats.LADDER.stamped(about | ladder_figures(rungs | outside))
    if spending.is_capped:
        result["stopped_at_cap"] = True
    write_json(folder / LADDER, result)
    _report(result).write(folder)
    return result


def rebuilt_ladder(run: Path, out: Path | None = None) -> Ladder | None:
    """Writes the page of the ladder that is stored in `run`, if one is."""
    result = read_stamped(run / LADDER, formats.LADDER) if run.is_dir() else None
    if result is not None:
        if ((out or run) / EPISODES).exists():
            raise UsageError(f"{out} holds an evaluation and its report; write somewhere else")
        _report(result, (out or run).resolve() == run.resolve()).write(out or run)
    return result


def ladder_text(result: Ladder, folder: Path) -> str:
    lines = ["These numbers come from a scripted policy."] * result["scripted"] + result["notes"]
    lines += ladder_lines(result)
    return printable("\n".join([*lines, "", f"Report: {folder / PAGE}"]))


def _groups(rows: Iterable[Row]) -> set[tuple[str, int]]:
    return {(row.task, row.seed) for row in rows}


def _report(result: Ladder, has_links: bool = True) -> Report:
    return Report(
        title=f"The ladder for {result['model']}",
        model=result["model"],
        scripted=result["scripted"],
        notes=[*result["notes"], "The folders heldout and unseen have the reports with episodes."],
        sections=[ladder_section(result, has_links)],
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
