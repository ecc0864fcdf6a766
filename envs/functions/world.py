"""One episode of a user's own task: its state, its tools and its check."""

import inspect
import math
import sqlite3
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from harness_gym.envs.core.episode import copied
from harness_gym.envs.core.family import Ending, Score, World
from harness_gym.envs.core.limits import Limits
from harness_gym.envs.functions.event_loop import awaited
from harness_gym.envs.functions.results import as_text, collected
from harness_gym.envs.functions.shared_state import StateLock, is_shared, lock_for
from harness_gym.envs.functions.tasks import Task
from harness_gym.envs.functions.time_limits import EpisodeThread, TimedOut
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
    prompt: str = ""
    solution: Callable[..., Any] | None = None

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
        self._thread = EpisodeThread()
        self._lock: StateLock | None = None
        # Set once a call is late, since the other functions may wait for what that call holds.
        self._hook_seconds: float | None = None
        with ExitStack() as cleanup:
            cleanup.callback(self._thread.close)
            if hooks.setup is not None:
                self._set_up(hooks.setup, seed, cleanup)
            if hooks.teardown is not None:
                cleanup.callback(self._tear_down, hooks.teardown)
            chosen = toolbox.chooser and self._hook(toolbox.chooser, self._task, self.user_state)
            self._tools = toolbox.open(chosen, cleanup, limits)
            self._cleanup = cleanup.pop_all()
        specs = tuple(tool.spec for tool in self._tools.values())
        self.briefing = Briefing(task["prompt"], specs, hooks.rules, hooks.prompt)
        self.unscored_on = hooks.unscored_on
        self._last_call: ToolCall | None = None

    @property
    def has_user(self) -> bool:
        return self._hooks.user is not None

    def call(self, call: ToolCall) -> ToolResult:
        # A call that is tried again after an outage is still one call.
        if call is not self._last_call:
            self._last_call = call
            self._calls.append(ToolCall(call.tool, copied(call.arguments)))
        self._check_lock()
        tool, seconds = self._tools[call.tool], self._limits.command_seconds
        work = partial(tool.run, self.user_state, copied(call.arguments))
        try:
            value = work() if tool.limits_itself else self._run(work, seconds)
            if not isinstance(value, str | ToolResult):
                # Under the limit too, since a generator does its work only now.
                value = self._run(partial(as_text, value), seconds)
            return value if isinstance(value, ToolResult) else ToolResult(value)
        except Refused as refusal:
            return ToolResult(str(refusal), 1)
        except TimedOut as problem:
            self._hook_seconds = self._limits.checker_seconds
            return ToolResult(f"Error: the call {problem}.", _TIMED_OUT)
        except sqlite3.ProgrammingError as error:
            if "same thread" not in str(error) or self._thread.is_replaced:
                raise
            raise UsageError(
                f"{call.tool} uses a SQLite connection of another thread. Open it in setup, "
                "with check_same_thread=False"
            ) from error

    def score(self, ending: Ending) -> Score:
        check = self._hooks.score
        extras = dict.fromkeys(self._hooks.extras(check, "score"), self._calls)
        self._check_lock()
        return as_score(
            self._hook(check, self._task, self.user_state, ending.final_message, **extras)
        )

    def close(self) -> None:
        self._cleanup.close()

    def user_reply(self, message: str) -> Any:
        user = self._hooks.user
        self._check_lock()
        return None if user is None else self._hook(user, self._task, self.user_state, message)

    def _set_up(self, setup: Callable[..., Any], seed: int, cleanup: ExitStack) -> None:
        lock = lock_for(setup)
        lock.acquire(self)
        cleanup.callback(lock.release, self)
        extras = dict.fromkeys(self._hooks.extras(setup, "setup"), seed)
        self.user_state = self._hook(setup, self._task, **extras)
        self._lock = lock if is_shared(self.user_state, setup) else None
        lock.settle(self, self._lock is not None)
        self._thread.on_timeout = partial(_interrupt_queries, self.user_state)

    def _tear_down(self, teardown: Callable[..., Any]) -> None:
        """State that another episode has taken over is that one's to tear down."""
        if self._lock is None or self._lock.is_held_by(self):
            self._hook(teardown, self.user_state)

    def _check_lock(self) -> None:
        if self._lock is not None:
            self._lock.check(self)

    def _hook(self, hook: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        return self._run(partial(hook, *arguments, **named), self._hook_seconds)

    def _run(self, work: Callable[[], Any], seconds: float | None) -> Any:
        value = self._thread.run(work, seconds)
        if type(value) is str:
            return value
        if inspect.isawaitable(value):
            value = awaited(value, seconds)
        return awaited(collected(value), seconds) if isinstance(value, AsyncIterator) else value


def _interrupt_queries(state: Any) -> None:
    """A query that never ends would keep the one thread that may use its connection."""
    fields = state if isinstance(state, Mapping) else getattr(state, "__dict__", {})
    for each in (state, *fields.values()):
        if isinstance(each, sqlite3.Connection):
            with suppress(sqlite3.ProgrammingError):
                each.interrupt()


def as_score(given: Any, rule: str = "score must give a Score, a bool or") -> Score:
    if isinstance(given, Score):
        return given
    if not isinstance(given, Real | Decimal | np.bool_) or not math.isfinite(given):
        raise TypeError(f"{rule} a finite number, not {given!r:.80}")
    return Score(float(given))
