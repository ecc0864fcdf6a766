"""Flags for an env's arguments, and the env that a stored record was played in."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness_gym.cli.models import json_object

if TYPE_CHECKING:
    from harness_gym.rollouts import EpisodeRecord

EnvArgs = Annotated[
    str | None, typer.Option("--env-args", help="A JSON object of more arguments for the env.")
]
MaxTurns = Annotated[int | None, typer.Option("--max-turns", min=1, help="Default: the env's.")]
RecordedEnv = Annotated[str | None, typer.Option("--env", help="Default: the record's.")]
RecordedTasks = Annotated[str | None, typer.Option("--tasks", help="Default: the record's.")]

# A file from elsewhere must not choose what code is loaded, how it is confined, or whom we call.
_TAKEN_FROM_RECORDS = ("tasks", "space", "max_turns", "fresh_names", "limits")


def env_arguments(env_args: str | None, **flags: Any) -> dict[str, Any]:
    given = {name: value for name, value in flags.items() if value is not None}
    return {**given, **json_object("--env-args", env_args)}


def recorded_env(
    record: "EpisodeRecord", env: str | None, given: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """The env's id and arguments. What the user has `given` comes before what is recorded."""
    import gymnasium as gym

    from harness_space import UsageError

    if env is None and record.env not in gym.registry:
        raise UsageError(f"the record's env, {record.env!r}, is not a known id; name it with --env")
    stored = record.settings.get("env_kwargs")
    stored = stored if isinstance(stored, dict) else {}
    if missing := sorted({*stored} - {*_TAKEN_FROM_RECORDS, *given}):
        raise UsageError(
            f"the record's env had {', '.join(missing)}, which a file is not trusted to set; "
            "pass the same with --env-args (they are under `settings` in the record)"
        )
    return env or record.env, {**stored, **given}
