"""A family of one task, in a sandbox that Harbor has started and will grade."""

import shlex
from contextlib import suppress

from harness_gym.envs.clawgym.calls import run_call
from harness_gym.envs.core.family import Ending, Family, Runtime, Score, World
from harness_gym.envs.harbor.remote import Exec, RemoteHost
from harness_gym.envs.harbor.workdir import NOTES, Workdir, WorkdirFiles, briefing
from harness_gym.envs.sandbox.container.files import CommandFiles
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.layout import WORKSPACE
from harness_gym.envs.sandbox.shell import Shell
from harness_space import ToolCall, ToolResult


class HostedTask(Family, World):
    """Also its own world. Closing it leaves the policy's jobs running, for Harbor's checker."""

    source = "harbor"

    def __init__(
        self,
        tasks: object,
        runtime: Runtime,
        *,
        name: str,
        instruction: str,
        execute: Exec,
        has_network: bool,
        skills: str | None,
    ) -> None:
        self.task_ids = [name]
        code, said = execute(f"pwd; [[ ! -e {shlex.quote(WORKSPACE)} ]] || echo present")
        if code:
            raise SandboxError(f"the sandbox does not run bash: {said[-500:]}")
        path, *present = said.strip().splitlines()
        workdir = Workdir(path, instruction, bool(present))
        host = RemoteHost(execute, workdir)
        self._shell = Shell(host, runtime.limits, keeps_jobs=True)
        self._files = WorkdirFiles(CommandFiles(host.execute), workdir)
        self.briefing = briefing(instruction, path, has_network, skills)

    def open(self, task_id: str, seed: int) -> "HostedTask":
        return self

    def call(self, call: ToolCall) -> ToolResult:
        return run_call(call, self._shell, self._files)

    def save_note(self, name: str, text: str) -> str:
        with suppress(OSError):
            self._files.write(f"{NOTES}/{name}", text)
        return f"the file {NOTES}/{name}"

    def score(self, ending: Ending) -> Score:
        return Score(0.0)
