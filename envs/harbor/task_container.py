"""One task's container, set up as Harbor would: its image, users, folders and own services."""

import shlex
import time
from collections.abc import Mapping
from contextlib import suppress

from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.harbor.config import Healthcheck, resolved
from harness_gym.envs.harbor.settings import Settings
from harness_gym.envs.harbor.tasks import HarborTask
from harness_gym.envs.harbor.workdir import Workdir
from harness_gym.envs.sandbox import shell
from harness_gym.envs.sandbox.container.container import Container, ContainerFailure
from harness_gym.envs.sandbox.container.programs import (
    ContainerHost,
    ContainerProgram,
    ContainerTools,
    Login,
)
from harness_gym.envs.sandbox.container.session import Session
from harness_gym.envs.sandbox.layout import WORKSPACE
from harness_gym.envs.sandbox.pipes import Capture
from harness_gym.envs.sandbox.program import STATUS_FD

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
# A job that outlives the shell still prints into its pipe, and would fail if nobody read that.
_READ_ON_AFTER_SHELL = f"""
( (exec </proc/self/fd/1 &>/dev/null {STATUS_FD}>&- 3<> <(:)
  while kill -0 $$; do read -t 2 -u 3; done; read -t 2 -u 3; exec cat) & )
"""


class TaskContainer(ContainerTools):
    """One that is started `beside` another shares its network and its `/run`, where sockets are.

    It starts no services, since the other has them.
    """

    def __init__(
        self,
        task: HarborTask,
        settings: Settings,
        is_checkers: bool = False,
        beside: "TaskContainer | None" = None,
    ) -> None:
        self.task, self._settings = task, settings
        environment, limits = task.config.environment, settings.limits_of(task)
        if not (environment.docker_image or task.has_dockerfile):
            raise BrokenTask(f"{task.folder} has neither environment/Dockerfile nor a docker_image")
        self._variables = resolved(environment.env, settings.host_variables)
        self.image, instruction = settings.image(task), task.instruction()
        self.path = environment.workdir or self.image.workdir
        self.checker_network = settings.network(task, task.config.verifier)
        own = self.checker_network if is_checkers else settings.network(task, task.config.agent)
        # A container that starts with no network cannot be given one later.
        self._network = own or self.checker_network
        container = Container(
            settings.engine,
            self.image,
            limits,
            ["--volume", f"{beside.run_volume()}:/run" if beside else "/run"],
            f"container:{beside.container.name}" if beside else self._network,
            with_proxies=is_checkers and bool(own),
        )
        self._setup = f"ulimit -f {limits.disk_bytes // 1024} 2>&-; "
        host = _Host(container, self.login(task.config.agent.user), limits, "")
        super().__init__(host, keeps_jobs=True)
        self._entrypoint: Session | None = None
        try:
            self.use_network(own)
            has_files = task.context == "environment" and (task.folder / "environment").is_dir()
            if has_files and not task.has_dockerfile:
                container.put(self.path, task.files("environment"))
            *present, self.started, blocks, size = container.request(_PREPARE).split()
            self.image_has_tests, self.has_network = "/tests" in present, bool(own)
            host.workdir = self.workdir = Workdir(self.path, instruction, WORKSPACE in present)
            host.counted = f"/ /run -xdev -newerct @{self.started}"
            host.free_bytes = int(blocks) * int(size)
            if self.image.entrypoint and not beside:
                self._start_entrypoint()
            if environment.healthcheck and not beside:
                self._await_health(environment.healthcheck)
        except BaseException:
            self.close()
            raise

    def login(self, user: str | int | None, more: Mapping[str, str] | None = None) -> Login:
        variables = {**self._variables, **resolved(more or {}, self._settings.host_variables)}
        return Login(
            self.image.user if user is None else str(user), self.path, variables, self._setup
        )

    def pin_home(self, user: str | int | None) -> str:
        """Keeps this user's `HOME` as it is now, whatever becomes of `/etc/passwd`."""
        name = shlex.quote(self.login(user).user.partition(":")[0])
        listed = self.container.request(f"getent passwd {name} | cut -d: -f6").strip()
        return self._variables.setdefault("HOME", self.image.variables.get("HOME") or listed or "/")

    def run_volume(self) -> str:
        form = '{{range .Mounts}}{{if eq .Destination "/run"}}{{.Name}}{{end}}{{end}}'
        return self.container.engine.ask("inspect", "--format", form, self.container.name).strip()

    def succeeds(self, command: str, seconds: float, login: Login) -> bool:
        """What the command leaves in the background goes on."""
        quiet = f"bash -c {shlex.quote(command)} </dev/null >/dev/null 2>&1 {STATUS_FD}>&-"
        session = login.start(self.container, ":")
        try:
            line = f"{quiet}; echo {session.status_prefix}$?; exit\n"
            if not (code := session.exchange(line.encode(), seconds, None, None)[1]):
                self.container.request(f"end_shell {session.pid}")
        finally:
            session.close()
        return code == b"0"

    def close(self) -> None:
        super().close()
        if self._entrypoint:
            self._entrypoint.abandon()

    def use_network(self, name: str) -> None:
        """Empty for none."""
        if name != self._network:
            for action, network in (("disconnect", self._network), ("connect", name)):
                if network:
                    self.container.engine.ask("network", action, network, self.container.name)
            self._network = name

    def has_jobs(self) -> bool:
        """Whether anything runs in the background, the task's own services included."""
        return bool(self.container.request("background_jobs").strip())

    def _start_entrypoint(self) -> None:
        session = self._entrypoint = self.login(None).start(self.container, ":")
        entrypoint, said = shlex.join(self.image.entrypoint), Capture(1000, 2**20)
        script = _ENTRYPOINT.format(entrypoint=entrypoint, prefix=session.status_prefix)
        if session.exchange(f"{script}\n".encode(), 300, said, said)[0] != "status":
            raise BrokenTask(f"the entrypoint of {self.task.id} ended: {said.text(1000, str)}")
        self.container.request("adopt_processes")

    def _await_health(self, check: Healthcheck) -> None:
        login, failures = self.login(None), 0
        grace = time.monotonic() + check.start_period_sec
        while True:
            is_starting = time.monotonic() < grace
            if self.succeeds(check.command, check.timeout_sec, login):
                # Some checks start the service that they wait for.
                self.container.request("adopt_processes")
                return
            if (failures := failures + (not is_starting)) >= max(check.retries, 1):
                raise BrokenTask(f"the healthcheck of {self.task.id} fails: {check.command}")
            time.sleep(max(check.start_interval_sec if is_starting else check.interval_sec, 0))


class _Host(ContainerHost):
    """Files count against the disk limit if they have changed since the container started."""

    workdir: Workdir
    free_bytes = 0

    def start_shell(self) -> ContainerProgram:
        return self._start(self.login, _READ_ON_AFTER_SHELL + shell.START, keeps_jobs=True)

    def inward(self, text: str) -> str:
        return self.workdir.inward(text)

    def has_room(self, more_bytes: int) -> bool:
        # To walk a whole image takes seconds, so it waits until the disk has filled by that much.
        with suppress(ContainerFailure, ValueError):
            blocks, size = map(int, self.container.request("stat -fc '%a %S' /").split())
            self.free_bytes = max(self.free_bytes, blocks * size)
            if self.free_bytes - blocks * size + more_bytes <= self.limits.disk_bytes:
                return True
        return super().has_room(more_bytes)
