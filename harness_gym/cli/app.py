"""Gathers the commands: each module in `commands` adds its own with `register(app)`."""

import logging
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from harness_gym import __version__
from harness_gym.cli import commands

_ANY_LENGTH = 200
_PURPOSES = {
    "Start here": ("demo", "doctor", "data", "show", "play"),
    "Measure a model": ("eval", "ablate", "blackbox", "report", "compare"),
    "Train a model": (
        "train",
        "experiment",
        "schedule",
        "rollout",
        "replay",
        "sft",
        "serve",
        "miniature",
    ),
    "Learn the harness": ("tune", "levers", "mdp", "bank"),
    "Check tasks and harnesses": ("audit", "check", "design"),
}


class _Commands(TyperGroup):
    """Lists the commands by purpose, and gives each of them the group's own `--verbose`."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        verbose = next(each for each in self.params if each.name == "verbose")
        verbose.expose_value = False
        pending = list(self.commands.values())
        while pending:
            command = pending.pop()
            command.params.append(verbose)
            pending += getattr(command, "commands", {}).values()

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        column = max(map(len, self.commands))
        for purpose, names in _PURPOSES.items():
            helps = (self.commands[name].get_short_help_str(_ANY_LENGTH) for name in names)
            with formatter.section(purpose):
                formatter.write_dl(list(zip((n.ljust(column) for n in names), helps, strict=True)))


app = typer.Typer(
    cls=_Commands,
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


def _show_log(is_asked: bool) -> None:
    if is_asked:
        logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
        logging.getLogger("harness_gym").setLevel(logging.DEBUG)


@app.callback()
def _own_flags(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
    verbose: Annotated[
        bool,
        typer.Option("--verbose", callback=_show_log, help="Log episodes, retries and tracebacks."),
    ] = False,
) -> None:
    pass


for _module in iter_modules(commands.__path__, f"{commands.__name__}."):
    import_module(_module.name).register(app)
