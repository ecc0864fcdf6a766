"""The flags that describe an env, for a new episode or for a recorded one."""

import os
import re
import sys
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import Annotated, Any

import gymnasium as gym
import typer

from harness_gym.cli import options
from harness_gym.rollouts import EpisodeRecord
from harness_space import UsageError

EnvArgs = Annotated[str | None, typer.Option(help="A JSON object of more arguments for the env.")]
Space = Annotated[
    str | None, typer.Option(help="A bundled space's name, or a YAML file. Default: the env's.")
]

# A file from elsewhere must not choose what code is loaded, how it is confined, or whom we call.
_TAKEN_FROM_RECORDS = ("tasks", "space", "max_turns", "fresh_names", "limits")


@dataclass(frozen=True)
class FamilyFlags:
    """What every env takes, even one without a harness space."""

    tasks: options.Tasks = None
    only: options.Only = None
    sandbox: options.Sandbox = "auto"
    python: options.Python = None
    env_args: EnvArgs = None

    def arguments(self, **more: Any) -> dict[str, Any]:
        return env_arguments(**asdict(self), **more)


@dataclass(frozen=True)
class EnvFlags(FamilyFlags):
    max_turns: Annotated[int | None, typer.Option(min=1, help="Default: the env's.")] = None
    space: Space = None


@dataclass(frozen=True)
class RecordedEnvFlags:
    env: Annotated[str | None, typer.Option(help="Default: the record's.")] = None
    tasks: Annotated[str | None, typer.Option(help="Default: the record's.")] = None
    sandbox: options.Sandbox = "auto"
    python: options.Python = None
    env_args: EnvArgs = None

    def env_of(self, record: EpisodeRecord) -> tuple[str, dict[str, Any]]:
        """The env's id and arguments. The flags come before what is recorded."""
        given = env_arguments(**asdict(self) | {"env": None})
        if self.env is None and record.env not in gym.registry:
            raise UsageError(
                f"the record's env, {record.env!r}, is not a known id; name it with --env"
            )
        stored = record.settings.get("env_kwargs")
        stored = stored if isinstance(stored, dict) else {}
        if missing := sorted({*stored} - {*_TAKEN_FROM_RECORDS, *given}):
            raise UsageError(
                f"the record's env had {', '.join(missing)}, which a file is not trusted to set; "
                "pass the same with --env-args (they are under `settings` in the record)"
            )
        return self.env or record.env, {**stored, **given}


def env_arguments(env_args: str | None, **flags: Any) -> dict[str, Any]:
    """For `gym.make`. What is None is left out, so that the env's own default applies."""
    given = {name: value for name, value in flags.items() if value is not None}
    return {**given, **options.json_object("--env-args", env_args)}


def find_users_module(name: str) -> None:
    """Lets `my_module:Name`, an env's id or a factory's, mean a file in the current folder."""
    module, colon, _ = name.partition(":")
    if not colon:
        return
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        is_there = not module.endswith(".py") and find_spec(module) is not None
    except (ImportError, ValueError):
        is_there = False
    if not is_there:
        hint = "; name it without its folder or .py" if re.search(r"/|\.py$", module) else ""
        raise UsageError(f"there is no module {module!r} in this folder or installed{hint}")
