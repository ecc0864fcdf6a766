"""`harness-gym experiment`: arms by seeds, from training to one table."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from harness_gym.cli.env_flags import find_users_module

if TYPE_CHECKING:
    from harness_gym.experiment.definition import Experiment, Run


def register(app: typer.Typer) -> None:
    app.command()(experiment)


def experiment(
    file: Annotated[str, typer.Argument(help="small, paper or a YAML file.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(help="Changes to it, such as seeds=5 changes.steps=50.")
    ] = None,
    out: Annotated[str | None, typer.Option("--out", help="A folder for every run.")] = None,
    arms: Annotated[
        list[str] | None, typer.Option("--arm", help="Run only this arm; repeat for more.")
    ] = None,
    seeds: Annotated[
        list[int] | None, typer.Option("--seed", min=0, help="Run only this seed; repeat for more.")
    ] = None,
    parallel: Annotated[
        int, typer.Option("--parallel", min=1, help="Runs at once on this machine.")
    ] = 1,
    processes: Annotated[
        int | None, typer.Option("--processes", min=1, help="Of each training, as in `train`.")
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="Print the file, and stop.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Check every arm, and stop.")] = False,
    table: Annotated[
        bool, typer.Option("--table", help="Run nothing; sum up the finished runs.")
    ] = False,
) -> None:
    """Train arms under several seeds, test them alike, and compare them. It resumes."""
    from harness_gym.experiment.definition import load_experiment
    from harness_gym.experiment.scheduling import episodes_left, work_through
    from harness_gym.training.settings_files import read_override

    chosen = load_experiment(file, [read_override(each) for each in overrides or ()])
    chosen.out = str(Path(out or chosen.out).expanduser())
    if show:
        print(chosen.to_yaml(), end="")
        return
    runs, has_failed = chosen.runs_among(arms, seeds), False
    if not table:
        for name in chosen.imported_names:
            find_users_module(name)
        chosen.check_envs()
        typer.echo(episodes_left(runs), err=not check)
        if check:
            _check(chosen, runs)
            return
        for news in work_through(runs, parallel, processes):
            typer.echo(f"{'error: ' * news.is_failure}{news.text}", err=True)
            has_failed |= news.is_failure
    _sum_up(chosen)
    raise typer.Exit(int(has_failed))


def _check(chosen: "Experiment", runs: list["Run"]) -> None:
    from harness_gym.experiment.run_state import RunState
    from harness_gym.training.running import check_recipe

    finished = sum(RunState.of(run).is_finished(run) for run in runs)
    print(
        f"{len(runs)} runs, of which {finished} are finished, with {len(chosen.tests)} tests each."
    )
    for arm, run in {run.arm: run for run in runs if run.is_trained}.items():
        # Its folder's manifest would name the warm start, which may not exist yet.
        with TemporaryDirectory() as nowhere:
            lines = check_recipe(run.recipe.model_copy(update={"out": nowhere}))
        print(f"{arm}:", *lines, sep="\n  ")


def _sum_up(chosen: "Experiment") -> None:
    from harness_gym.experiment.results import Results
    from harness_gym.experiment.showing import markdown, notes_on, table_of, write_results

    results, folder = Results.gather(chosen), Path(chosen.out)
    if not results.runs:
        print(f"No run in {folder} has finished yet.")
        return
    write_results(results, folder)
    print(markdown(table_of(results)), "", *notes_on(results), sep="\n")
    print(f"The plot is {folder / 'plot.png'}, and the page {folder / 'report.html'}.")
