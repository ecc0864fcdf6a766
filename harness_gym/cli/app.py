"""Gathers the commands: each module in `commands` adds its own with `register(app)`."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated

import typer

from harness_gym import __version__
from harness_gym.cli import commands

app = typer.Typer(
    help="Run the same agent task under many harnesses.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"harness-gym {__version__}")
        raise typer.Exit


@app.callback()
def _own_flags(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


for _module in iter_modules(commands.__path__, f"{commands.__name__}."):
    import_module(_module.name).register(app)
