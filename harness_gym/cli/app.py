"""Gathers the commands: each module in `commands` adds its own with `register(app)`."""

from importlib import import_module
from pkgutil import iter_modules

import typer

from harness_gym.cli import commands

app = typer.Typer(
    help="Run the same agent task under many harnesses.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in iter_modules(commands.__path__, f"{commands.__name__}."):
    import_module(_module.name).register(app)
