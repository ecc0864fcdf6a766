"""What `register_agent` was given, and the family and world that play it."""

import os
import queue
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from harness_gym.envs.agents import process
from harness_gym.envs.agents.dialects.dialect import MODEL
from harness_gym.envs.agents.fork_server import ForkServer
from harness_gym.envs.agents.relay import Relay
from harness_gym.envs.agents.world import AgentWorld, Outcome, require_seconds
from harness_gym.envs.core.episode import copied
from harness_gym.envs.core.failures import Outage
from harness_gym.envs.core.family import Ending, Runtime, Score
from harness_gym.envs.functions.family import FunctionFamily, TaskSet
from harness_gym.envs.functions.shared_state import lock_for
from harness_gym.envs.functions.tasks import Task, TaskSource
from harness_gym.envs.functions.tools import misfit
from harness_space import Briefing, ToolCall, UsageError
from harness_space.dialogue import Observation
from harness_space.steps import Step

_MOST_SECONDS_TO_STOP = 30


class UserCodeError(RuntimeError):
    """Stands for an exception that was raised in the episode's process."""


@dataclass(frozen=True, eq=False)
class AgentTasks(TaskSet):
    run: Callable[..., Any] = field(repr=False)
    is_side_call: Callable[[Observation], bool] | None = field(repr=False)
    seconds: float
    has_agent = True

    def __post_init__(self) -> None:
        require_seconds(self.seconds)
        for role, names in (("run", ("task", "state", "model")), ("is_side_call", ("request",))):
            function = getattr(self, role)
            if (role == "run" or function is not None) and (problem := misfit(function, *names)):
                raise UsageError(f"{role} must be a function of ({', '.join(names)}): {problem}")

    @property
    def parts(self) -> dict[str, object]:
        return {**super().parts, "agent": (self.run, self.is_side_call, self.seconds)}

    def __call__(self, tasks: TaskSource | None, runtime: Runtime) -> "AgentFamily":
        plain = super().__call__(tasks, runtime)
        by_id = {task_id: plain.task_definition(task_id) for task_id in plain.task_ids}
        return AgentFamily(self, plain.source, by_id, runtime)  # type: ignore[arg-type]

    def prepare(self) -> Callable[[Connection], None]:
        return process.prepare(self.run, self.hooks, dict(self.tasks))


class AgentFamily(FunctionFamily):
    has_agent = True
    definition: AgentTasks

    def __init__(
        self, definition: AgentTasks, source: str, tasks: Mapping[str, Task], runtime: Runtime
    ) -> None:
        super().__init__(definition, source, tasks, runtime)
        # Now, since by the first reset other threads may be at work, and hold locks.
        self._server: ForkServer | None = ForkServer.acquire(definition.prepare)

    def open(self, task_id: str, seed: int) -> "FunctionAgentWorld":  # type: ignore[override]
        if self._server is None or self._server.owner != os.getpid():
            self._server = ForkServer.acquire(self.definition.prepare)
        task, patience = self._tasks[task_id], self._limits.checker_seconds
        return FunctionAgentWorld(self.definition, self._server, task_id, task, seed, patience)

    def close(self) -> None:
        server, self._server = self._server, None
        if server is not None:
            server.release()


class FunctionAgentWorld(AgentWorld):
    """The near end of `process.py`."""

    def __init__(
        self,
        agent: AgentTasks,
        server: ForkServer,
        task_id: str,
        task: Task,
        seed: int,
        checker_seconds: float,
    ) -> None:
        self.briefing, self.seconds = Briefing(task["prompt"], ()), agent.seconds
        self.knows_side_calls = agent.is_side_call is not None
        self._agent, self._server = agent, server
        self._hook_seconds = max(agent.seconds, checker_seconds)
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._has_ended = threading.Event()
        self._ended: str | process.Raised = process.Raised("error", "its process died", "")
        own_task = None if agent.tasks.get(task_id) is task else cloudpickle.dumps(task)
        key = f"sk-episode-{secrets.token_hex(16)}"
        with ExitStack() as cleanup:
            if agent.hooks.setup is not None:
                self._lock = lock_for(agent.hooks.setup)
                self._lock.acquire(self)
                cleanup.callback(self._lock.release, self)
            self.relay = Relay(key)
            cleanup.callback(self.relay.close)
            self._pid, self._connection = server.start()
            self._listener = threading.Thread(target=self._listen, daemon=True)
            self._listener.start()
            cleanup.callback(self._end_process)
            self._send((task_id, own_task, seed, process.Model(f"{self.relay.url}/v1", key, MODEL)))
            self._cleanup = cleanup.pop_all()

    def is_side_call(self, request: Observation) -> bool:
        is_side_call = self._agent.is_side_call
        return is_side_call is not None and bool(is_side_call(copied(request)))

    def outcome(self, last_turn: Step | None) -> Outcome:
        ended = self._ended
        if isinstance(ended, str):
            return Outcome(ended)
        if ended.kind != "error":
            raise _as_exception(ended)
        return Outcome(None, f"the agent failed: {ended.message}\n{ended.traceback}".strip())

    def score(self, ending: Ending) -> Score:
        relay, has_failed = self.relay, ending.reason == "agent_failed"
        if refusal := relay.not_served or (has_failed and relay.misdirected):
            raise UsageError(
                f"{self._agent.name} made a request that cannot be served, so its scores would be "
                f"wrong: {refusal}. If it is not for the model under test, give that client an "
                "address and a key of its own"
            )
        if ending.reason in ("agent_failed", "time_limit"):
            return Score(0.0)
        if not self._stop_agent():
            return Score(0.0, "the agent could not be stopped")
        logs = (log for step in ending.steps for log in step.calls if log.status == "ok")
        self._send([ToolCall(log.tool, log.arguments) for log in logs])
        try:
            scored: Score | process.Raised | None = self._messages.get(timeout=self._hook_seconds)
        except queue.Empty:
            self._server.kill(self._pid)
            raise UserCodeError(f"score took over {self._hook_seconds:g} seconds") from None
        if not isinstance(scored, Score):
            raise _as_exception(scored) if scored else UserCodeError("its process died")
        return scored

    def close(self) -> None:
        self._cleanup.close()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                kind, value = self._connection.recv()
                if kind == "set_up":
                    self._lock.settle(self, value)
                elif kind == "ended":
                    self._ended = value
                    self._has_ended.set()
                    self.relay.wake()
                else:
                    self._messages.put(value)
        self._has_ended.set()
        self._messages.put(None)
        self.relay.wake()

    def _send(self, message: object) -> None:
        with suppress(OSError):
            self._connection.send(message)

    def _stop_agent(self) -> bool:
        """Again and again, since an agent may catch it, or wait for its threads on the way out."""
        deadline = time.monotonic() + min(self.seconds, _MOST_SECONDS_TO_STOP)
        while not self._has_ended.is_set() and time.monotonic() < deadline:
            self._server.signal(self._pid, process.STOP)
            self._has_ended.wait(0.5)
            self.relay.close()
        if not self._has_ended.is_set():
            self._server.kill(self._pid)
            return False
        return True

    def _end_process(self) -> None:
        closed = None
        if self._stop_agent():
            self._send(None)
            with suppress(queue.Empty):
                closed = self._messages.get(timeout=self._hook_seconds)
        if not isinstance(closed, tuple):
            self._server.kill(self._pid)
        self._listener.join(_MOST_SECONDS_TO_STOP)
        self._connection.close()
        if isinstance(closed, tuple):
            problem, modules = closed
            self._server.preload(modules)
            if problem:
                raise UserCodeError(problem.message)


def _as_exception(raised: process.Raised) -> Exception:
    kind = {"usage": UsageError, "outage": Outage, "error": UserCodeError}[raised.kind]
    error = kind(raised.message)
    if raised.traceback:
        error.add_note(raised.traceback)
    return error
