"""Reads what a user's `solution` function gives."""

import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from harness_gym.envs.criteria import Draft
from harness_gym.envs.functions.event_loop import awaited
from harness_gym.envs.functions.tasks import Task
from harness_space import ToolCall, UsageError

_FORM = '(tool, arguments) pairs and then the answer, such as [("look", {"id": 7}), "Red."]'


def solution_of(task: Task, solution: Callable[..., Any] | None) -> Draft:
    if solution is None:
        raise UsageError("these tasks come with no solutions; register them with solution=")
    given = solution(deepcopy(task))
    if inspect.isawaitable(given):
        given = awaited(given, None)
    steps: Any = [given] if isinstance(given, str) else given
    match steps:
        case [*calls, str(answer)] if all(map(_is_call, calls)):
            return Draft(answer, tuple(ToolCall(tool, dict(named)) for tool, named in calls))
    raise UsageError(f"the solution of {task['id']} must be {_FORM}, not {given!r:.200}")


def _is_call(given: object) -> bool:
    match given:
        case [str(), Mapping()]:
            return True
    return False
