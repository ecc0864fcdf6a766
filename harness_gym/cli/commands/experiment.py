"""`harness-gym experiment`: arms by seeds, from training to one table."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from pydantic import Field, NonNegativeInt

from harness_gym.cli.env_flags import find_users_module
from harness_gym.experiment.definition import ArmRun, Experiment, load_experiment
from harness_gym.experiment.fairness import idle_realizations, not_held_out
from harness_gym.experiment.output import write_files
from harness_gym.experiment.result import ExperimentResult, limits_in_words
from harness_gym.experiment.run_state import RunState
from harness_gym.experiment.scheduler import check_scores, episodes_left, start_afresh, work_through
from harness_gym.experiment.warm_start import warm_start_recipe
from harness_gym.runs import Count, Options
from harness_gym.training.settings_files import read_override
from harness_gym.training.train import check_recipe


class _Flags(Options):
    out: str | None = None
    """A folder for every run."""
    arm: list[str] = Field(default=[])
    """Run only this arm; repeat for more."""
    seed: list[NonNegativeInt] = Field(default=[])
    """Run only this seed; repeat for more."""
    parallel: Count = 1
    """Runs at once on this machine."""
    processes: Count | None = None
    """Of each training, as in `train`."""
    fresh: bool = False
    """Train and test afresh. Each run's earlier files move to a subfolder."""
    keep_scores: bool = False
    """Resume after a harmless edit to your code or tasks. The result says that it is mixed."""
    show: bool = False
    """Print the file, and stop."""
    dry_run: bool = False
    """Count the episodes left, and stop."""
    check: bool = False
    """Count them, check every arm's prompts and memory, and stop."""
    table: bool = False
    """Run nothing; sum up the finished runs."""


def command(
    flags: _Flags,
    file: Annotated[str, typer.Argument(help="cpu, cpu-grpo, small, paper or a YAML file.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(help="Changes to it, such as seeds=5 changes.steps=50.")
    ] = None,
) -> None:
    """Train arms under several seeds, test them alike, and compare them. It resumes."""
    chosen = load_experiment(file, [read_override(each) for each in overrides or ()])
    chosen.out = str(folder := Path(flags.out or chosen.out).expanduser())
    if flags.show:
        print(chosen.to_yaml(), end="")
        return
    runs, has_failed = chosen.runs_among(flags.arm, flags.seed), False
    if flags.dry_run or not flags.table:
        for name in chosen.imported_names:
            find_users_module(name)
        chosen.check_envs()
        lines = [episodes_left(runs, flags.fresh)]
        for name, test in chosen.tests.items():
            lines += limits_in_words(name, idle_realizations(test), not_held_out(chosen, test))
        typer.echo("\n".join(dict.fromkeys(lines)), err=not (flags.check or flags.dry_run))
        if flags.check:
            _check(chosen, runs)
        if flags.check or flags.dry_run:
            return
        for run in runs:
            if flags.fresh:
                start_afresh(run)
            check_scores(run, flags.keep_scores)
        for news in work_through(runs, flags.parallel, flags.processes, flags.keep_scores):
            typer.echo(f"{'error: ' * news.is_failure}{news.text}", err=True)
            has_failed |= news.is_failure
    if (result := ExperimentResult.gather(chosen)).runs:
        write_files(result, folder)
        print(f"{result.text(folder)}\nPlot: {folder / 'plot.png'}")
    else:
        print(f"No run in {folder} has finished yet.")
    raise typer.Exit(int(has_failed))


def _check(chosen: Experiment, runs: list[ArmRun]) -> None:
    finished = sum(RunState.of(run).is_finished(run) for run in runs)
    print(
        f"{len(runs)} runs, of which {finished} are finished, with {len(chosen.tests)} tests each."
    )
    recipes = {run.arm: run.recipe for run in runs if run.is_trained}
    if chosen.warm_start:
        recipes = {"warm start": warm_start_recipe(chosen, chosen.warm_start)} | recipes
    for arm, recipe in recipes.items():
        # Its folder's manifest would name the warm start, which may not exist yet.
        with TemporaryDirectory() as nowhere:
            lines = check_recipe(recipe.model_copy(update={"out": nowhere}))
        print(f"{arm}:", *lines, sep="\n  ")
