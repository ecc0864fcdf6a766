"""One task's container, set up as Harbor would: its image, users, folders and own services."""

import os
import shlex
import time
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.core.limits import Limits
from harness_gym.envs.harbor.config import Agent, Healthcheck, Verifier, resolved
from harness_gym.envs.harbor.settings import Settings
from harness_gym.envs.harbor.tasks import HarborTask
from harness_gym.envs.harbor.workdir import Workdir, WorkdirFiles
from harness_gym.envs.sandbox.capture import Capture
from harness_gym.envs.sandbox.container.container import (
    Container,
    ContainerFailure,
    without_proxies,
)
from harness_gym.envs.sandbox.container.files import CommandFiles, ScriptRunner
from harness_gym.envs.sandbox.container.programs import ContainerHost, Login
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.layout import WORKSPACE
from harness_gym.envs.sandbox.program import STATUS_FD
from harness_gym.envs.sandbox.shell import Shell

_PREPARE = (
    "mkdir -p /logs/{agent,verifier,artifacts} && chmod 777 /logs/{agent,verifier,artifacts} && "
    f"for path in /tests {WORKSPACE}; do [[ -e $path ]] && echo $path; done; "
    "date +%s.%N; stat -fc '%a %S' /"
)
# Harbor hands an entrypoint this command. Once it runs, the task's services have been started.
_ENTRYPOINT = f"""
{{entrypoint}} sh -c 'sleep infinity' </dev/null >/logs/entrypoint.txt 2>&1 {STATUS_FD}>&- &
for _ in {{{{1..100}}}}; do
    for file in /proc/[0-9]*/cmdline; do
        {{{{ read -rd '' name; read -rd '' first; }}}} 2>&- <"$file"
        [[ $name == sleep && $first == infinity ]] && break 2
    done
    kill -0 $! 2>&- || {{{{ tail -c 500 /logs/entrypoint.txt; exit; }}}}
    sleep 0.1
done
echo {{prefix}}started"""


class TaskContainer:
    def __init__(self, task: HarborTask, settings: Settings) -> None:
        self.task, self._settings, self.limits = task, settings, settings.limits_of(task)
        environment, instruction = task.config.environment, task.instruction()
        if not (environment.docker_image or task.has_dockerfile):
            raise BrokenTask(f"{task.folder} has neither environment/Dockerfile nor a docker_image")
        self._variables = resolved(environment.env, settings.host_variables)
        self._image = settings.image(task)
        self._path = environment.workdir or self._image.workdir
        self.policy_network = settings.network(task, task.config.agent)
        self.checker_network = settings.network(task, task.config.verifier)
        # A container that starts with no network cannot be given one later.
        self._network = self.policy_network or self.checker_network
        memory, processes = str(self.limits.memory_bytes), str(self.limits.processes)
        flags = ["--memory", memory, "--memory-swap", memory, "--pids-limit", processes]
        with ExitStack() as stack:
            self.container = Container(settings.engine, self._image.id, flags, self._network)
            # Last of all, since these end with the container.
            sessions = stack.enter_context(ExitStack())
            stack.callback(self.container.close)
            self.use_network(self.policy_network)
            if not task.has_dockerfile and (task.folder / "environment").is_dir():
                self.container.put(self._path, task.files("environment"))
            *present, self.started, blocks, size = self.container.request(_PREPARE).split()
            self.image_has_tests = "/tests" in present
            self.workdir = Workdir(self._path, instruction, WORKSPACE in present)
            login = self.login(task.config.agent, {})
            self.host = _Host(self, login, self.limits, int(blocks) * int(size))
            if self._image.entrypoint:
                self._start_entrypoint(sessions)
            if environment.healthcheck:
                self._await_health(environment.healthcheck)
            self.shell = Shell(self.host, self.limits)
            self._runner = ScriptRunner(self.container, login)
            commands = CommandFiles(self._runner.execute, self.host.has_room)
            self.files = WorkdirFiles(commands, self.workdir)
            stack.callback(self._runner.close)
            stack.callback(self.shell.stop)
            self.close = weakref.finalize(self, _dispose, stack.pop_all(), os.getpid())

    def login(self, phase: Agent | Verifier, more: Mapping[str, str]) -> Login:
        user = self._image.user if phase.user is None else str(phase.user)
        variables = {**self._variables, **resolved(more, self._settings.host_variables)}
        has_network = self._settings.network(self.task, phase)
        largest_file = f"ulimit -f {self.limits.disk_bytes // 1024} 2>&-; "
        setup = largest_file + ("" if has_network else without_proxies())
        return Login(user, self._path, variables, setup)

    def use_network(self, name: str) -> None:
        """Empty for none."""
        if name != self._network:
            for action, network in (("disconnect", self._network), ("connect", name)):
                if network:
                    self.container.engine.ask("network", action, network, self.container.name)
            self._network = name

    def has_background_jobs(self) -> bool:
        """Whether anything that the policy started still runs."""
        return bool(self.container.request("background_jobs").strip())

    def _start_entrypoint(self, sessions: ExitStack) -> None:
        session = self.login(Agent(), {}).start(self.container, ":")
        sessions.callback(session.abandon)
        entrypoint, said = shlex.join(self._image.entrypoint), Capture(1000, 2**20)
        script = _ENTRYPOINT.format(entrypoint=entrypoint, prefix=session.status_prefix)
        if session.exchange(f"{script}\n".encode(), 300, said, said)[0] != "status":
            raise BrokenTask(f"the entrypoint of {self.task.id} ended: {said.text(1000, str)}")
        self.container.request("adopt_processes")

    def _await_health(self, check: Healthcheck) -> None:
        login, failures = self.login(Agent(), {}), 0
        grace = time.monotonic() + check.start_period_sec
        while True:
            is_starting = time.monotonic() < grace
            # Some checks start the service that they wait for, so what they leave is adopted.
            if self.host.succeeds(check.command, check.timeout_sec, login):
                return
            if (failures := failures + (not is_starting)) >= max(check.retries, 1):
                raise BrokenTask(f"the healthcheck of {self.task.id} fails: {check.command}")
            time.sleep(max(check.start_interval_sec if is_starting else check.interval_sec, 0))


class _Host(ContainerHost):
    """Files count against the disk limit if they have changed since the container started."""

    def __init__(self, of: TaskContainer, login: Login, limits: Limits, free_bytes: int) -> None:
        super().__init__(of.container, login, limits, f"/ -xdev -newerct @{of.started}")
        self._workdir, self._free_bytes = of.workdir, free_bytes

    def inward(self, text: str) -> str:
        return self._workdir.inward(text)

    def has_room(self, more_bytes: int) -> bool:
        # To walk a whole image takes seconds, so it waits until the disk has filled by that much.
        with suppress(ContainerFailure, ValueError):
            blocks, size = map(int, self.container.request("stat -fc '%a %S' /").split())
            self._free_bytes = max(self._free_bytes, blocks * size)
            if self._free_bytes - blocks * size + more_bytes <= self._limits.disk_bytes:
                return True
        return super().has_room(more_bytes)

    def require_room(self) -> None:
        try:
            super().require_room()
        except SandboxError as error:
            # The policy can replace the program that says so.
            raise ContainerFailure(str(error)) from None

    def succeeds(self, command: str, seconds: float, login: Login) -> bool:
        quiet = f"bash -c {shlex.quote(command)} </dev/null >/dev/null 2>&1 {STATUS_FD}>&-"
        session = login.start(self.container, ":")
        line = f"{quiet}; echo {session.status_prefix}$?; exit\n"
        code = session.exchange(line.encode(), seconds, None, None)[1]
        self.container.request("adopt_processes" if code else "end_programs")
        session.close()
        return code == b"0"


def _dispose(stack: ExitStack, owner: int) -> None:
    if os.getpid() == owner:
        stack.close()
