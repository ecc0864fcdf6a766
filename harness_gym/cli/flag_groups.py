"""Lets commands share a group of flags as one parameter, which Typer cannot do by itself."""

import inspect
import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Each parameter whose type is a dataclass becomes a flag for each of its fields."""
    flags: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flags += inspect.signature(groups[name]).parameters.values()
        else:
            flags.append(parameter)

    @wraps(command)
    def expanded(**given: Any) -> None:
        env_args = given.get("env_args") or ""
        gathered = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        try:
            command(**given, **gathered)
        except TypeError as error:
            _blame_env_args(error, env_args)
            raise

    signature = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags])
    expanded.__signature__ = signature  # type: ignore[attr-defined]
    expanded.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return expanded


def _blame_env_args(error: TypeError, env_args: str) -> None:
    """Commands pass the env's arguments beside their own, so one of the same name collides."""
    from harness_space import UsageError

    match = re.search(r"multiple values for (?:keyword )?argument '(\w+)'", str(error))
    if match and f'"{match[1]}"' in env_args:
        raise UsageError(
            f"--env-args cannot set {match[1]!r}, which is the command's own"
        ) from None
