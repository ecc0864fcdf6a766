"""What `register_tasks` was given, checked, and the family that plays it."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from harness_gym.envs.core.family import Family, Runtime
from harness_gym.envs.criteria import Draft
from harness_gym.envs.functions.solutions import solution_of
from harness_gym.envs.functions.tasks import Task, TaskSource, is_path, read_tasks
from harness_gym.envs.functions.toolbox import Toolbox
from harness_gym.envs.functions.tools import misfit
from harness_gym.envs.functions.world import FunctionWorld, Hooks
from harness_space import UsageError

_SIGNATURES = {
    "score": ("task", "state", "answer"),
    "setup": ("task",),
    "teardown": ("state",),
    "user": ("task", "state", "message"),
    "solution": ("task",),
}


@dataclass(frozen=True, eq=False)
class TaskSet:
    """Stands where a family's class does: the env calls it to get the family."""

    name: str
    tasks: Mapping[str, Task] = field(repr=False)
    toolbox: Toolbox = field(repr=False)
    hooks: Hooks = field(repr=False)

    @classmethod
    def of(cls, name: str, tasks: TaskSource, toolbox: Toolbox, hooks: Hooks) -> Self:
        for role, parameters in _SIGNATURES.items():
            _check_hook(role, getattr(hooks, role), parameters, hooks)
        if not all(isinstance(rule, str) for rule in hooks.rules):
            raise UsageError("rules must be a list of sentences")
        if hooks.prompt:
            # One text, so that the base harness and an ablation show the same.
            hooks = replace(hooks, prompt="\n\n".join([hooks.prompt, *hooks.rules]), rules=())
        return cls(name, read_tasks(tasks), toolbox, hooks)

    @property
    def parts(self) -> dict[str, object]:
        """What a rerun compares."""
        hooks, box = self.hooks, self.toolbox
        tools = (
            json.dumps(each, default=_kind) if isinstance(each, Mapping) else each
            for each in box.given
        )
        return {
            "tasks": json.dumps(list(self.tasks.values()), default=_kind, skipkeys=True),
            "tools": (*tools, box.chooser, box.handler),
            "setup": (hooks.setup, hooks.user, *hooks.rules),
            "score": hooks.score,
            "prompt": hooks.prompt or None,
            "solution": hooks.solution,
        }

    def __call__(self, tasks: TaskSource | None, runtime: Runtime) -> "FunctionFamily":
        if tasks is None or (isinstance(tasks, str) and tasks == self.name):
            return FunctionFamily(self, self.name, self.tasks, runtime)
        source = os.fspath(tasks) if is_path(tasks) else self.name  # type: ignore[arg-type]
        return FunctionFamily(self, source, read_tasks(tasks), runtime)

    def __deepcopy__(self, memo: object) -> Self:
        # Gymnasium deep-copies an env's arguments, and a user's tools may hold live objects.
        return self


class FunctionFamily(Family):
    def __init__(
        self, definition: TaskSet, source: str, tasks: Mapping[str, Task], runtime: Runtime
    ) -> None:
        self.source, self.task_ids = source, list(tasks)
        self.definition, self._tasks, self._limits = definition, tasks, runtime.limits

    def open(self, task_id: str, seed: int) -> FunctionWorld:
        own = self.definition
        return FunctionWorld(self._tasks[task_id], seed, own.toolbox, own.hooks, self._limits)

    def solution(self, task_id: str) -> Draft:
        return solution_of(self._tasks[task_id], self.definition.hooks.solution)

    def task_definition(self, task_id: str) -> object:
        """What a rerun compares."""
        return self._tasks[task_id]

    def task_content(self, task_id: str) -> bytes:
        return json.dumps(self._tasks[task_id]["prompt"]).encode()


def _kind(value: object) -> str:
    """Not its text, which may hold an address that differs from run to run."""
    return type(value).__name__


def _check_hook(
    role: str, hook: Callable[..., Any] | None, parameters: Iterable[str], hooks: Hooks
) -> None:
    if hook is None and role != "score":
        return
    wanted = f"{role} must be a function of ({', '.join(parameters)})"
    if not callable(hook):
        raise UsageError(f"{wanted}, not {hook!r:.80}")
    if problem := misfit(hook, *parameters, **dict.fromkeys(hooks.extras(hook, role))):
        raise UsageError(f"{wanted}: {problem}")
