"""The table of commands. Each is imported only when it is used, so that `--help` is quick."""

import logging
from collections.abc import Iterator, Mapping
from importlib import import_module
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from harness_gym import __version__

# Each name has a summary, and a module in `commands` whose `command` is a function or a Typer.
# A study needs no such module: give it as "name": ("its.module:ItsClass", summary).
COMMANDS: dict[str, dict[str, str | tuple[str, str]]] = {
    "Start here": {
        "demo": "Show where scripted policies that memorise a harness break.",
        "doctor": "Say which sandbox is in use, and what it or the checkers lack.",
        "data": "List and download public data sets.",
        "show": "Print the prompt and tools that the policy sees under a harness.",
        "play": "Play one episode yourself, seeing what a model would see.",
    },
    "Measure a model": {
        "eval": "Find which part of a harness a model leans on.",
        "ablate": "Find which paragraphs and tools your own agent needs.",
        "blackbox": "Evaluate a model inside real agent programs.",
        "report": "Write the report for recorded episodes, finished or not.",
        "compare": "Say which evaluation is better, and under which harnesses.",
    },
    "Train a model": {
        "train": "Train a model with TRL or verl.",
        "experiment": "Train arms under several seeds, test them alike, and compare them.",
        "schedule": "Write a training schedule as JSON lines, one row for each GRPO group.",
        "rollout": "Play many episodes with a model, and write one record for each.",
        "replay": "Run recorded episodes again, and check that each scores the same.",
        "sft": "Write successful episodes as chat rows for supervised training.",
        "serve": "Serve episodes over OpenEnv's protocol, for any trainer.",
    },
    "Learn the harness": {
        "tune": "Find and confirm the best levers or harness for a frozen model.",
        "levers": "Learn six levers of a frozen model's harness.",
        "mdp": "Learn which kind of step a frozen model should take next.",
        "bank": "Show, update and analyse a skill bank.",
    },
    "Check tasks and harnesses": {
        "audit": "Prove a task set: solutions score 1, and no work scores 0.",
        "check": "Check a space's file, or whether a space is fair to an env's tasks.",
        "design": "Show a set of harnesses and how balanced it is.",
    },
}


class _Loaded(Mapping[str, Any]):
    """Gives each command that it loads the group's own `--verbose`."""

    def __init__(self, verbose: Any) -> None:
        self._verbose = verbose
        self._entries = {name: each for own in COMMANDS.values() for name, each in own.items()}

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, name: str) -> Any:
        from harness_gym.cli.flag_groups import with_flag_groups

        entry, holder = self._entries[name], typer.Typer(rich_markup_mode=None)
        if isinstance(entry, str):
            given = import_module(f"harness_gym.cli.commands.{name}").command
        else:
            from harness_gym.cli.run_flags import command_for

            given = command_for(resolve_name(entry[0]))
        if isinstance(given, typer.Typer):
            holder.add_typer(given, name=name)
        else:
            holder.command(name)(with_flag_groups(given))
        command = typer.main.get_group(holder).commands[name]
        command.help = command.help or _summary(entry)
        for each in (command, *getattr(command, "commands", {}).values()):
            each.params.append(self._verbose)
        return command


class _Commands(TyperGroup):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        verbose = next(each for each in self.params if each.name == "verbose")
        verbose.expose_value = False
        self.commands = _Loaded(verbose)  # type: ignore[assignment]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        column = max(map(len, self.commands))
        for purpose, own in COMMANDS.items():
            with formatter.section(purpose):
                formatter.write_dl([(name.ljust(column), _summary(own[name])) for name in own])


def _summary(entry: str | tuple[str, str]) -> str:
    return entry if isinstance(entry, str) else entry[1]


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
