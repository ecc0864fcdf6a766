"""`compare`, from its arguments to the files that it leaves."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness_gym.evaluation.ablation.agent import FULL
from harness_gym.evaluation.comparison.figures import ComparedRun, Comparison, Pairing
from harness_gym.evaluation.comparison.result import ComparisonResult
from harness_gym.report.episodes import Episodes
from harness_gym.report.html import render_page
from harness_gym.report.phrases import counted, unplayed_in_words
from harness_gym.report.report import PAGE
from harness_gym.report.rows import row_of, with_distinct_tasks
from harness_gym.rollouts import EpisodeRecord
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.runs.folder import (
    EVALUATION,
    StoredRun,
    check_holds_no_episodes,
    check_page_may_go,
)
from harness_gym.storage.atomic_write import write_atomically
from harness_gym.storage.json_files import write_json
from harness_space import Space, UsageError, load_space


def compare(
    first: str | os.PathLike[str],
    second: str | os.PathLike[str],
    *more: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    space: str | Space | None = None,
) -> Comparison:
    """Sets each later run against the first, on the tasks that all of them scored.

    Episodes are paired by task and harness. If the runs share under half of those pairs, they are
    paired by task alone, and effects are not compared. Of an ablation, only the whole agent counts.

    Args:
        first: An evaluation's folder, or a file of episodes. Every change is measured from it.
        second: Another.
        *more: Any others.
        out: A folder for `comparison.json` and `report.html`.
        space: The runs' space, if its file has moved.

    Returns:
        What `comparison.json` holds, which `docs/formats.md` describes.
    """
    return compared([first, second, *more], out, space).figures


def compared(
    places: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str] | None = None,
    space: str | Space | None = None,
) -> ComparisonResult:
    if out is not None:
        check_holds_no_episodes(Path(out))
    stored = [StoredRun.at(where) for where in places]
    for run in stored:
        if run.manifest.kind not in (EVALUATION, "ablation"):
            raise UsageError(
                f"{run.episodes.parent} holds a run of another kind, {run.manifest.kind}, whose "
                "pooled score would mean nothing; compare evaluations or ablations"
            )
    space = load_space(space or stored[0].manifest.space)
    episodes, runs, unplayed = Episodes(), [], []
    for name, run in zip(_names(stored), stored, strict=True):
        if out is None:
            rows = with_distinct_tasks(list(map(row_of, _records(run))))
        else:
            rows = episodes.add(_records(run), name)
        runs.append(ComparedRun(name, run, rows))
        played = sum(1 for _ in run.records()) if run.manifest.kind == "ablation" else len(rows)
        if short := unplayed_in_words(played, run.manifest.jobs):
            unplayed.append(f'in "{name}", {short}')
        elif lacking := {row.task for row in runs[0].rows} - {row.task for row in rows}:
            unplayed.append(f'"{name}" lacks {counted(len(lacking), "task")} of the first run')
    pairing = Pairing(runs, space)
    result = ComparisonResult(
        figures=pairing.figures(), task_scores=pairing.task_scores, unplayed=unplayed
    )
    if out is not None:
        check_page_may_go(Path(out), "comparison")
        page = render_page(
            title=f"{len(runs)} runs compared" if len(runs) > 2 else "Two runs compared",
            notes=result.caveats(),
            sections=result.sections(),
            space=space,
            episodes=episodes,
        )
        write_json(Path(out, "comparison.json"), result.figures)
        write_atomically(Path(out, PAGE), page)
    return result


def _records(run: StoredRun) -> Iterator[EpisodeRecord]:
    """An ablation's variants are not the agent, and each ablation plays different ones."""
    return (r for r in run.records() if run.manifest.kind != "ablation" or r.harness == FULL)


def _names(runs: Sequence[StoredRun]) -> list[str]:
    """The shortest ends of their paths that tell the runs apart."""
    places = [
        Path(os.path.abspath(path.parent if path.name == EPISODES else path)).parts
        for path in (run.episodes for run in runs)
    ]
    distinct = set(places)
    length = next(
        length
        for length in range(1, max(map(len, distinct)) + 1)
        if len({place[-length:] for place in distinct}) == len(distinct)
    )
    names = [Path(*place[-length:]).as_posix() for place in places]
    return [f"{name} ({at})" if names.count(name) > 1 else name for at, name in enumerate(names, 1)]
