"""Runs programs in a container, and holds them to the limits that the engine cannot."""

import shlex
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from harness_gym.envs.core.limits import Limits
from harness_gym.envs.sandbox import shell
from harness_gym.envs.sandbox.container.container import Container, ContainerFailure
from harness_gym.envs.sandbox.container.session import Session
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.program import STATUS_FD, Completed, run_to_end

_WATCH_SECONDS = 1.0


@dataclass(frozen=True)
class Login:
    """Who runs a program and where. `setup` is a script that comes first."""

    user: str
    workdir: str
    variables: Mapping[str, str]
    setup: str = ""

    def start(self, container: Container, script: str) -> Session:
        return container.start(script, self.user, self.workdir, self.variables, self.setup)


class ContainerProgram:
    """`watch` is called every second, and names the limit that has been passed, if any."""

    def __init__(self, container: Container, session: Session, watch: Callable[[], str]) -> None:
        self._container, self._session, self._watch = container, session, watch
        self.status_prefix = session.status_prefix
        self.exchange, self.drain = session.exchange, session.drain
        self._limit = ""
        self._exit_code: int | None = None
        self._is_over = threading.Event()
        self._watcher = threading.Thread(target=self._keep_watch, daemon=True)
        self._watcher.start()

    @property
    def has_ended(self) -> bool:
        return bool(self._limit) or self._session.has_ended

    def stop_watching(self) -> None:
        self._is_over.set()
        # The garbage collector may close a sandbox from any thread.
        if self._watcher is not threading.current_thread():
            self._watcher.join()

    def stop(self) -> tuple[int, str]:
        if self._exit_code is None:
            self.stop_watching()
            reached = self._container.request("end_programs; limit_reached").split()
            self._exit_code = self._session.wait()
            if reached and self._exit_code:
                self._limit = self._limit or reached[0]
        return self._exit_code, self._limit

    def close(self) -> None:
        with suppress(ContainerFailure):
            self.stop()
        self._session.close()

    def _keep_watch(self) -> None:
        while not self._limit and not self._is_over.wait(_WATCH_SECONDS):
            with suppress(ContainerFailure):
                if limit := self._watch():
                    self._limit = limit
                    self._container.request("end_programs")


class ContainerHost:
    """`counted` are `find`'s arguments for the files that count against the disk limit."""

    def __init__(self, container: Container, login: Login, limits: Limits, counted: str) -> None:
        self.container, self.login, self._limits, self._counted = container, login, limits, counted

    def start_shell(self) -> ContainerProgram:
        return self._start(self.login, shell.START)

    def run(self, script: str, seconds: float, login: Login) -> Completed:
        """Afterwards, every process but the task's own is gone."""
        program = self._start(login, f"exec </dev/null {STATUS_FD}>&-; eval {shlex.quote(script)}")
        return run_to_end(program, seconds, self._limits)

    def inward(self, text: str) -> str:
        return text

    def outward(self, text: str) -> str:
        return text

    def is_over_disk_limit(self) -> bool:
        return not self.has_room(0)

    def has_room(self, more_bytes: int) -> bool:
        try:
            used = self.container.request(f"usage {self._counted}").strip()
        except ContainerFailure:
            # The policy's programs can keep it from starting. The next look may succeed.
            return True
        return not used.isdigit() or int(used) + more_bytes <= self._limits.disk_bytes

    def trim_disk(self) -> None:
        self.container.request(f"trim {self._limits.disk_bytes} {self._counted}")

    def require_room(self) -> None:
        """On a full disk, good work fails."""
        with suppress(ContainerFailure):
            free = self.container.request(f"stat -fc %a {shlex.quote(self.login.workdir)}")
            if free.strip() == "0":
                raise SandboxError("the container engine's disk is full")

    def limit_passed(self) -> str:
        reached = self.container.request("limit_reached").split()
        return reached[0] if reached else "disk" * self.is_over_disk_limit()

    def _start(self, login: Login, script: str) -> ContainerProgram:
        session = login.start(self.container, script)
        return ContainerProgram(self.container, session, self.limit_passed)
