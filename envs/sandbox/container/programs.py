"""Runs programs in a container, and holds them to the limits that the engine cannot."""

import os
import shlex
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from harness_gym.envs.core.limits import Limits
from harness_gym.envs.sandbox import shell
from harness_gym.envs.sandbox.container.container import Container, ContainerFailure
from harness_gym.envs.sandbox.container.files import CommandFiles
from harness_gym.envs.sandbox.container.session import Session
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.pipes import Capture
from harness_gym.envs.sandbox.program import STATUS_FD, Completed, run_to_end

_WATCH_SECONDS = 1.0
_FILE_SECONDS, _FILE_BYTES = 60.0, 2**27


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
    """`watch` is called every second, and names the limit that has been passed, if any.

    With `keeps_jobs`, what it has left in the background outlives it, unless a limit was passed.
    """

    def __init__(
        self, container: Container, session: Session, watch: Callable[[], str], keeps_jobs: bool
    ) -> None:
        self._container, self._session, self._watch = container, session, watch
        self._end = f"end_shell {session.pid}" if keeps_jobs else "end_programs"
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
            reached = self._container.request(f"{self._end}; limit_reached").split()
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
        self.container, self.login, self.limits, self.counted = container, login, limits, counted

    def start_shell(self) -> ContainerProgram:
        return self._start(self.login, shell.START)

    def run(self, script: str, seconds: float, login: Login) -> Completed:
        """Afterwards, every process but the task's own is gone."""
        program = self._start(login, f"exec </dev/null {STATUS_FD}>&-; eval {shlex.quote(script)}")
        return run_to_end(program, seconds, self.limits)

    def inward(self, text: str) -> str:
        return text

    def outward(self, text: str) -> str:
        return text

    def is_over_disk_limit(self) -> bool:
        return not self.has_room(0)

    def has_room(self, more_bytes: int) -> bool:
        try:
            used = self.container.request(f"usage {self.counted}").strip()
        except ContainerFailure:
            # The policy's programs can keep it from starting. The next look may succeed.
            return True
        return not used.isdigit() or int(used) + more_bytes <= self.limits.disk_bytes

    def trim_disk(self) -> None:
        self.container.request(f"trim {self.limits.disk_bytes} {self.counted}")

    def require_room(self) -> None:
        """On a full disk, good work fails."""
        with suppress(ContainerFailure):
            free = self.container.request(f"stat -fc %a {shlex.quote(self.login.workdir)}")
            if free.strip() == "0":
                raise SandboxError("the container engine's disk is full")

    def limit_passed(self) -> str:
        reached = self.container.request("limit_reached").split()
        return reached[0] if reached else "disk" * self.is_over_disk_limit()

    def _start(self, login: Login, script: str, keeps_jobs: bool = False) -> ContainerProgram:
        session = login.start(self.container, script)
        return ContainerProgram(self.container, session, self.limit_passed, keeps_jobs)


class ContainerTools:
    """The policy's shell and files in a container, which goes when this is closed or collected."""

    def __init__(self, host: ContainerHost, keeps_jobs: bool = False) -> None:
        self.host, self.container, self.limits = host, host.container, host.limits
        self.shell = shell.Shell(host, host.limits, keeps_jobs)
        self._runner = _ScriptRunner(host.container, host.login)
        self.files = CommandFiles(self._runner.execute, host.has_room)
        self._finalizer = weakref.finalize(
            self, _dispose, self.shell, self._runner, host.container, os.getpid()
        )

    def end_programs(self) -> None:
        self.shell.stop()
        self._runner.close()
        self.container.request("end_programs")

    def close(self) -> None:
        self._finalizer()


class _ScriptRunner:
    """A bash that is kept for `CommandFiles`, since each `exec` takes a large part of a second."""

    def __init__(self, container: Container, login: Login) -> None:
        self._container, self._login = container, login
        self._session: Session | None = None

    def execute(self, script: str) -> tuple[int, str]:
        body, out = script.encode(errors="surrogateescape"), Capture(_FILE_BYTES, _FILE_BYTES)
        # It is ended along with the policy's programs, and we may not have heard yet.
        for _ in range(2):
            session = self._session = self._session or self._login.start(self._container, ":")
            line = (
                f"LC_ALL=C IFS= read -rN {len(body)} script; "
                f'(cd {shlex.quote(self._login.workdir)}; eval "$script") </dev/null 2>&1; '
                f"echo {session.status_prefix}$?\n"
            )
            event, code = session.exchange(line.encode() + body, _FILE_SECONDS, out, None)
            if code.isdigit():
                return int(code), out.text(_FILE_BYTES, str)
            self.close()
            if event != "ended":
                break
        return 1, ""

    def close(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.abandon()


def _dispose(policys: shell.Shell, runner: _ScriptRunner, container: Container, owner: int) -> None:
    if os.getpid() == owner:
        policys.stop()
        runner.close()
        container.close()
