"""What every env does with the arguments that they all take."""

import inspect
import os
from collections.abc import Callable, Collection, Mapping
from typing import Any

from gymnasium.envs.registration import load_env_creator

from harness_gym.envs.core.family import Family, Runtime
from harness_gym.envs.core.limits import Limits
from harness_gym.envs.core.plain_classes import as_family
from harness_gym.envs.core.task_lists import listed_tasks
from harness_gym.envs.criteria import CheckedFamily
from harness_space.errors import UsageError, suggestion

_Path = str | os.PathLike[str]


def checked_render_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, "ansi"):
        raise UsageError(f"render_mode must be 'ansi' or None, not {render_mode!r}")
    return render_mode


def require_flag(name: str, value: object) -> bool:
    """The text "false", from a command line or a YAML file, would otherwise count as true."""
    if value not in (True, False):
        raise UsageError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def require_network(name: str, value: object) -> bool | str:
    if isinstance(value, str) and value.lower() not in ("true", "false", "host", "none"):
        return value
    if value not in (True, False):
        raise UsageError(f"{name} must be True, False or a bridge network's name, not {value!r}")
    return bool(value)


def build_family(
    family: str | Callable[..., object],
    tasks: _Path | None,
    sandbox: str,
    python: _Path | None,
    limits: Limits,
    options: dict[str, Any],
) -> tuple[Family, list[str]]:
    """`family` is a class, or its name as "module:Class". Also gives the ids that `only` leaves."""
    build: Any = load_env_creator(family) if isinstance(family, str) else family
    options, only = dict(options), options.get("only")
    # A family may take it itself, so as not to open what is left out.
    if "only" in options and "only" in inspect.signature(build).parameters:
        only = None if only is None else "all"
    else:
        options.pop("only", None)
    runtime = Runtime(sandbox, None if python is None else os.fspath(python), limits)
    try:
        built = as_family(build(tasks, runtime, **options))
    except TypeError as error:
        for name in options:
            if f"unexpected keyword argument {name!r}" in str(error):
                raise UsageError(f"neither the env nor its family takes {name!r}") from None
        raise
    try:
        if not len(built.task_ids):
            raise UsageError(f"{built.source} holds no tasks")
        left_out = built.left_out
        if not (ids := listed_tasks(only, built.task_ids, built.source, left_out)):
            task, reason = next(iter(left_out.items()))
            raise UsageError(
                f"every task of {built.source} is left out by default; {task}, for one: {reason}. "
                "To play them all the same, pass only='all' (--only all)."
            )
        return built, ids
    except UsageError:
        built.close()
        raise


def require_checked(family: Family) -> CheckedFamily:
    if not isinstance(family, CheckedFamily):
        family.close()
        raise UsageError(
            f"{family.source} has no public criteria for a check to use; a controller needs a "
            "family with `subtypes`, `profile` and `solution`"
        )
    return family


def check_task(task: object, known: Collection[str], source: str) -> None:
    if not (isinstance(task, str) and task in known):
        raise UsageError(f"{source} has no task {task!r}. {suggestion(task, known)}")


def pinned_task(options: Mapping[str, Any] | None, ids: Collection[str], source: str) -> str | None:
    """The task that `reset`'s options name, if they name one."""
    others = dict(options or {})
    task = others.pop("task", None)
    if others:
        raise UsageError(f"reset has no option {next(iter(others))!r}; it takes 'task'")
    if task is None:
        return None
    check_task(task, ids, source)
    return str(task)
