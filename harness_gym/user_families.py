"""The ways to add tasks of one's own. Each imports what it needs only when it is called."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from harness_gym.registration import register_family


def register_tasks(
    name: str,
    tasks: str | os.PathLike[str] | Iterable[Mapping[str, Any] | str],
    tools: Iterable[Any] | Callable[..., Any] = (),
    *,
    score: Callable[..., Any],
    setup: Callable[..., Any] | None = None,
    teardown: Callable[..., Any] | None = None,
    handler: Callable[..., Any] | None = None,
    user: Callable[..., Any] | None = None,
    rules: Iterable[str] = (),
    unscored_on: type[Exception] | Iterable[type[Exception]] = (),
) -> str:
    """Makes a family of your own tasks, tools and check. Returns `HarnessScaled-<name>-v0`.

    `tasks` are dicts with a `prompt`, or a JSONL, JSON or CSV file of them. `setup(task)` makes an
    episode's state, and `score(task, state, answer)` grades it. A tool is a function, which gets
    the state if its first parameter is called `state`; an OpenAI schema, paired with a function or
    run by `handler(name, arguments)`; or an MCP server. Any of these functions may be async.
    `docs/own-agent.md` describes the rest.
    """
    from harness_gym.envs.functions.family import TaskSet
    from harness_gym.envs.functions.toolbox import Toolbox
    from harness_gym.envs.functions.world import Hooks

    _check_name(name)
    kinds = tuple(unscored_on) if isinstance(unscored_on, Iterable) else (unscored_on,)
    sentences = (rules,) if isinstance(rules, str) else tuple(rules)
    hooks = Hooks(score, setup, teardown, user, sentences, kinds)
    register_family(name, TaskSet.of(name, tasks, Toolbox(tools, handler), hooks))
    return f"HarnessScaled-{name}-v0"


def _check_name(name: object) -> None:
    from harness_space import UsageError

    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise UsageError(
            f"a family's name goes into env ids, so it must be letters, digits, '_', '-' or '.', "
            f"not {name!r}"
        )
