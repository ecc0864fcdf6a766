"""`compare`, from its arguments to the files that it leaves."""

import os
from collections.abc import Sequence
from pathlib import Path

from harness_gym.evaluation.comparison.figures import ComparedRun, Comparison, Pairing
from harness_gym.evaluation.comparison.findings import notes_on
from harness_gym.evaluation.comparison.result import ComparisonResult
from harness_gym.report.episodes import Episodes
from harness_gym.report.html import render_page
from harness_gym.report.report import PAGE
from harness_gym.report.rows import row_of, with_distinct_tasks
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.runs.folder import StoredRun, check_holds_no_episodes, check_page_may_go
from harness_gym.storage.atomic_write import write_atomically
from harness_gym.storage.json_files import write_json
from harness_space import Space, load_space


def compare(
    first: str | os.PathLike[str],
    second: str | os.PathLike[str],
    *more: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    space: str | Space | None = None,
) -> Comparison:
    """Sets each later run against the first, on the tasks that all of them scored.

    Episodes are paired by task and harness. If the runs share under half of those pairs, they are
    paired by task alone, and effects are not compared.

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
    space = load_space(space or stored[0].manifest.space)
    episodes, runs = Episodes(), []
    for name, run in zip(_names(stored), stored, strict=True):
        if out is None:
            rows = with_distinct_tasks(list(map(row_of, run.records())))
        else:
            rows = episodes.add(run.records(), name)
        runs.append(ComparedRun(name, run, rows))
    pairing = Pairing(runs, space)
    result = ComparisonResult(figures=pairing.figures(), task_scores=pairing.task_scores)
    if out is not None:
        check_page_may_go(Path(out), "comparison")
        page = render_page(
            title=f"{len(runs)} runs compared" if len(runs) > 2 else "Two runs compared",
            notes=notes_on(result.figures),
            sections=result.sections(),
            space=space,
            episodes=episodes,
        )
        write_json(Path(out, "comparison.json"), result.figures)
        write_atomically(Path(out, PAGE), page)
    return result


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
