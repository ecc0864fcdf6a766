"""`harness-gym data`: public data sets."""

from pkgutil import resolve_name
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from harness_gym.storage.downloads import Dataset, install
from harness_space.errors import UsageError, suggestion

command = typer.Typer(rich_markup_mode=None)

_DATASETS = {
    "clawgym": "harness_gym.envs.clawgym.corpus:CORPUS",
    "alfworld": "harness_gym.envs.alfworld.dataset:DATASET",
    "humaneval": "harness_gym.envs.humaneval.dataset:DATASET",
    "hotpotqa": "harness_gym.envs.hotpotqa.dataset:DATASET",
    "dbbench": "harness_gym.envs.dbbench.dataset:DATASET",
    "tau-retail": "harness_gym.envs.tau_retail.dataset:DATASET",
    "bfcl": "harness_gym.envs.bfcl.dataset:DATASET",
}


@command.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_datasets()


@command.command("list")
def list_datasets() -> None:
    """Show each data set, and whether it is downloaded."""
    for dataset in map(_dataset, _DATASETS):
        state = f"in {dataset.folder}" if dataset.folder.is_dir() else "not downloaded"
        print(f"{dataset.name}: {dataset.credit}; {state}")


@command.command()
def get(
    name: Annotated[str, typer.Argument(help=f"One of: {', '.join(_DATASETS)}.")],
    mirrors: Annotated[
        list[str] | None,
        typer.Option("--from", help="A URL or a file to use instead of upstream's, one for each."),
    ] = None,
) -> None:
    """Download a data set at its pinned version, verify it and install it."""
    dataset = _dataset(name)
    columns = (*Progress.get_default_columns(), DownloadColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task(name, total=None)
        folder = install(
            dataset,
            mirrors or (),
            lambda received, total: progress.update(bar, completed=received, total=total or None),
        )
    print(f"{name} is verified and installed in {folder}: {dataset.credit}")


def _dataset(name: str) -> Dataset:
    if name not in _DATASETS:
        raise UsageError(f"there is no data set {name!r}. {suggestion(name, _DATASETS)}")
    dataset: Dataset = resolve_name(_DATASETS[name])
    return dataset
