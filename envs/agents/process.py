"""Runs in an episode's own process: a user's `setup`, `run`, `score` and `teardown`, in turn.

All four run on its main thread, where a signal can break into any wait.
"""

import asyncio
import inspect
import os
import re
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, Literal

import cloudpickle

from harness_gym.envs.agents.world import MODEL_KEY_VARIABLES
from harness_gym.envs.core.failures import Outage, is_outage, retried
from harness_gym.envs.functions.shared_state import is_shared
from harness_gym.envs.functions.tasks import Task
from harness_gym.envs.functions.world import Hooks, as_score
from harness_space import UsageError
from harness_space.text import clip

STOP = signal.SIGUSR1
_PROVIDERS_KEY = re.compile(
    r"(OPENAI|ANTHROPIC|AZURE|GEMINI|GOOGLE|OPENROUTER|GROQ|MISTRAL|TOGETHER|FIREWORKS|DEEPSEEK"
    r"|XAI|CO|COHERE|CEREBRAS|MOONSHOT|DASHSCOPE|NVIDIA|LITELLM|VLLM)(_\w+)?_(API_KEY|ADMIN_KEY"
    r"|AUTH_TOKEN)"
)
_ADDRESS_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL")
_FRAMES_SHOWN = 4


@dataclass(frozen=True)
class Model:
    """Where an agent finds the model, for one episode. The address serves every protocol."""

    base_url: str
    api_key: str
    name: str


@dataclass(frozen=True)
class Raised:
    """An exception of the user's code, in a form that can always be sent."""

    kind: Literal["usage", "outage", "error"]
    message: str
    traceback: str


class _Stopped(KeyboardInterrupt):
    """Event loops and `except Exception` let this kind through."""


def prepare(
    run: Callable[..., Any], hooks: Hooks, tasks: dict[str, Task]
) -> Callable[[Connection], None]:
    """Takes the keys out of this process's environment, for `score` and `teardown` alone."""
    real = dict(os.environ)
    names = filter(_PROVIDERS_KEY.fullmatch, real)
    keys = {real[name] for name in (*names, *MODEL_KEY_VARIABLES) if real.get(name)}
    for name, value in real.items():
        # A placeholder such as "x" is no secret, and may be another variable's value by chance.
        is_copy = value in keys and len(value) >= 16
        if is_copy or name in MODEL_KEY_VARIABLES or _PROVIDERS_KEY.fullmatch(name):
            del os.environ[name]
    return lambda connection: _AgentProcess(connection, hooks, real).play(run, tasks)


class _AgentProcess:
    def __init__(self, connection: Connection, hooks: Hooks, environment: dict[str, str]) -> None:
        self._connection, self._hooks, self._environment = connection, hooks, environment
        self._is_running = self._is_set_up = False
        self._state: Any = {}
        self._answer: Any = ""
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)

    def play(self, run: Callable[..., Any], tasks: dict[str, Task]) -> None:
        hooks, send, loaded = self._hooks, self._connection.send, set(sys.modules)
        signal.signal(STOP, self._stop)
        with suppress(EOFError, OSError):
            send(os.getpid())
            task_id, own_task, seed, model = self._connection.recv()
            task = tasks[task_id] if own_task is None else cloudpickle.loads(own_task)
            pointed = _point_clients_at(model)
            ended = self._set_up_and_run(run, task, seed, model)
            for name in pointed:
                os.environ.pop(name, None)
            os.environ.update(self._environment)
            send(("ended", ended))
            while (calls := self._connection.recv()) is not None:
                extras = dict.fromkeys(hooks.extras(hooks.score, "score"), calls)
                send(("scored", self._attempt(partial(self._score, task, extras))))
        problem = None
        if hooks.teardown is not None and self._is_set_up:
            problem = self._attempt(partial(self._tear_down, hooks.teardown))
        new = [name for name in list(sys.modules) if name not in loaded and _is_library(name)]
        with suppress(OSError):
            send(("closed", (problem, new)))

    def _set_up_and_run(
        self, run: Callable[..., Any], task: Task, seed: int, model: Model
    ) -> str | Raised:
        hooks = self._hooks
        try:
            try:
                self._is_running = True
                if (setup := hooks.setup) is not None:
                    extras = dict.fromkeys(hooks.extras(setup, "setup"), seed)
                    self._state = retried(partial(self._call, setup, task, **extras))
                    self._connection.send(("set_up", is_shared(self._state, setup)))
                self._is_set_up = True
                answer = self._call(run, task, self._state, model)
                self._answer = "" if answer is None else answer
                return str(self._answer)
            finally:
                self._is_running = False
        except BaseException as error:
            # Not any connection error: the policy may have chosen the address, or been too slow.
            return _raised(error, isinstance(error, (Outage, *hooks.unscored_on)))
        finally:
            self._is_running = False

    def _score(self, task: Task, extras: dict[str, Any]) -> object:
        check = partial(self._call, self._hooks.score, task, self._state, self._answer, **extras)
        return as_score(retried(check, self._hooks.unscored_on))

    def _tear_down(self, teardown: Callable[..., Any]) -> None:
        self._call(teardown, self._state)

    def _attempt(self, work: Callable[[], object]) -> object:
        try:
            return work()
        except (Exception, SystemExit) as error:
            return _raised(error, is_outage(error, self._hooks.unscored_on))

    def _call(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        value = function(*arguments, **named)
        if not inspect.isawaitable(value):
            return value
        work = asyncio.ensure_future(value, loop=self._loop)
        try:
            return self._loop.run_until_complete(work)
        finally:
            # If it was stopped, it must not go on while an async `score` runs.
            work.cancel()

    def _stop(self, *_: object) -> None:
        if self._is_running:
            raise _Stopped


def _point_clients_at(model: Model) -> list[str]:
    """So that a client which was given no address finds the episode's model, and no other."""
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "localhost"
    values = {
        **dict.fromkeys(_ADDRESS_VARIABLES, model.base_url),
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), model.api_key),
        **dict.fromkeys(
            ("NO_PROXY", "no_proxy"), unproxied if unproxied == "*" else f"{unproxied},127.0.0.1"
        ),
        # It would send each episode to OpenAI, under a key that OpenAI does not know.
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
    }
    os.environ.update(values)
    return list(values)


def _raised(error: BaseException, is_unscored: bool) -> Raised:
    if isinstance(error, UsageError):
        return Raised("usage", str(error), "")
    frames = "".join(traceback.format_tb(error.__traceback__, -_FRAMES_SHOWN))
    message = clip(f"{type(error).__name__}: {error}", 1000)
    return Raised("outage" if is_unscored else "error", message, frames)


def _is_library(name: str) -> bool:
    """A user's own module may do anything when it is imported."""
    path = str(getattr(sys.modules.get(name), "__dict__", {}).get("__file__"))
    return "-packages/" in path or path.startswith(os.path.dirname(os.__file__))
