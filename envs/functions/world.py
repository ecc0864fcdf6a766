"""One episode of a user's own task: its state, its tools and its check."""

import json
import math
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from harness_gym.envs.core.family import Ending, Score, World
from harness_gym.envs.core.limits import Limits
from harness_gym.envs.functions.event_loop import TimedOut, awaited
from harness_gym.envs.functions.tasks import Task
from harness_gym.envs.functions.toolbox import Toolbox
from harness_gym.envs.functions.tools import Refused, parameters_of
from harness_space import Briefing, ToolCall, ToolResult, UsageError

_TIMED_OUT = 124
_EXTRAS = {"setup": ("seed",), "score": ("calls",)}


@dataclass(frozen=True)
class Hooks:
    score: Callable[..., Any]
    setup: Callable[..., Any] | None
    teardown: Callable[..., Any] | None
    user: Callable[..., Any] | None
    rules: tuple[str, ...]
    unscored_on: tuple[type[Exception], ...]

    @staticmethod
    def extras(hook: Callable[..., Any], role: str) -> list[str]:
        """The keywords that it gets only because it names them."""
        return [name for name in _EXTRAS.get(role, ()) if name in list(parameters_of(hook))[1:]]


class FunctionWorld(World):
    """It works on its own copy of the task, so no episode can change the next one's."""

    exact_tools = True

    def __init__(
        self, task: Task, seed: int, toolbox: Toolbox, hooks: Hooks, limits: Limits
    ) -> None:
        self._task, self._hooks, self._limits = deepcopy(task), hooks, limits
        self._calls: list[ToolCall] = []
        self.user_state: Any = {}
        with ExitStack() as cleanup:
            if (setup := hooks.setup) is not None:
                extras = dict.fromkeys(hooks.extras(setup, "setup"), seed)
                self.user_state = awaited(setup(self._task, **extras))
            if (teardown := hooks.teardown) is not None:
                cleanup.callback(lambda: awaited(teardown(self.user_state)))
            self._tools = toolbox.open(self._task, self.user_state, cleanup, limits)
            self._cleanup = cleanup.pop_all()
        specs = tuple(tool.spec for tool in self._tools.values())
        self.briefing = Briefing(task["prompt"], specs, hooks.rules)
        self.unscored_on = hooks.unscored_on
        self._last_call: ToolCall | None = None

    @property
    def has_user(self) -> bool:
        return self._hooks.user is not None

    def call(self, call: ToolCall) -> ToolResult:
        # A call that is tried again after an outage is still one call.
        if call is not self._last_call:
            self._last_call = call
            self._calls.append(ToolCall(call.tool, deepcopy(call.arguments)))
        try:
            begun = self._tools[call.tool].run(self.user_state, deepcopy(call.arguments))
            value = awaited(begun, self._limits.command_seconds)
            return value if isinstance(value, ToolResult) else ToolResult(as_text(value))
        except Refused as refusal:
            return ToolResult(str(refusal), 1)
        except TimedOut as problem:
            return ToolResult(f"Error: the call {problem}.", _TIMED_OUT)
        except sqlite3.ProgrammingError as error:
            if "same thread" not in str(error):
                raise
            raise UsageError(
                f"{call.tool} uses a SQLite connection of another thread. Open it in setup, "
                "with check_same_thread=False"
            ) from error

    def score(self, ending: Ending) -> Score:
        check = self._hooks.score
        extras = dict.fromkeys(self._hooks.extras(check, "score"), self._calls)
        given = awaited(check(self._task, self.user_state, ending.final_message, **extras))
        return as_score(given)

    def close(self) -> None:
        self._cleanup.close()

    def user_reply(self, message: str) -> Any:
        user = self._hooks.user
        return None if user is None else awaited(user(self._task, self.user_state, message))


def as_score(given: Any, rule: str = "score must give a Score, a bool or") -> Score:
    if isinstance(given, Score):
        return given
    if not isinstance(given, Real | Decimal | np.bool_) or not math.isfinite(given):
        raise TypeError(f"{rule} a finite number, not {given!r:.80}")
    return Score(float(given))


def as_text(value: Any) -> str:
    """Text as it stands, and anything else as JSON."""
    if isinstance(value, str):
        return value
    try:
        data = to_jsonable_python(value, fallback=_plainer)
    except (ValueError, TypeError):
        return str(value)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def _plainer(value: Any) -> Any:
    if isinstance(value, sqlite3.Row):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    # The default repr is an address, which differs from run to run and says nothing.
    if str(value) == object.__repr__(value) and hasattr(value, "__dict__"):
        return {name: item for name, item in vars(value).items() if not name.startswith("_")}
    return str(value)
