"""What every sandbox of one env has in common, and the plan for a jail that follows from it."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from harness_gym.envs.core.limits import Limits
from harness_gym.envs.sandbox.backends import Backend
from harness_gym.envs.sandbox.daemon.confine import STATUS_FD
from harness_gym.envs.sandbox.daemon.plan import JailPlan
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.interpreter import Interpreter
from harness_gym.envs.sandbox.jail import Jail
from harness_gym.envs.sandbox.launcher import Lease
from harness_gym.envs.sandbox.layout import GIT_CONFIG, HOME, SHIMS, TEMP, Layout

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENVIRONMENT = {
    "HOME": HOME,
    "TMPDIR": TEMP,
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "TERM": "dumb",
    "PYTHONHASHSEED": "0",
    "PYTHONNOUSERSITE": "1",
    # So that a program that is stopped has shown what it printed, in order.
    "PYTHONUNBUFFERED": "1",
    # Threads count as processes, and these libraries start one for each core.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Under Landlock, programs that find a file in /etc and cannot read it give up.
    "GIT_CONFIG_SYSTEM": GIT_CONFIG,
    "GIT_ATTR_NOSYSTEM": "1",
    "OPENSSL_CONF": "/dev/null",
    "PIP_CONFIG_FILE": "/dev/null",
}


def ulimits(limits: Limits, caps_processes: bool) -> str:
    """A script that sets them. One fails only if the user's own limit is lower, which applies."""
    # -d rather than -v: runtimes reserve far more address space than they ever use.
    wanted = {"d": limits.memory_bytes // 1024, "f": limits.disk_bytes // 1024, "n": 4096, "c": 0}
    if caps_processes:
        wanted["u"] = limits.processes
    return f"{{ {''.join(f'ulimit -{flag} {value}; ' for flag, value in wanted.items())}}} 2>&-; "


@dataclass(frozen=True)
class SandboxConfig:
    backend: Backend
    python: Interpreter
    limits: Limits
    lease: Lease
    library_path: str = ""

    @cached_property
    def shims(self) -> dict[str, list[str]]:
        return self.python.shims

    def start(
        self,
        layout: Layout,
        script: str,
        cwd: str,
        variables: Mapping[str, str] | None = None,
        yields_to_grading: bool = False,
    ) -> Jail:
        """Runs a bash script in a new jail. Paths in all three arguments are the fixed ones."""
        script = f"echo ready >&{STATUS_FD}; {script}"
        return self._jail(layout, script, cwd, variables, False, yields_to_grading)

    def stand_by(self, layout: Layout) -> Jail:
        """A jail that touches nothing until `activate` sends it a script, ended by a NUL."""
        script = f'IFS= read -rd "" script; echo ready >&{STATUS_FD}; eval "$script"'
        return self._jail(layout, script, "/", None, True, False)

    def _jail(
        self,
        layout: Layout,
        script: str,
        cwd: str,
        variables: Mapping[str, str] | None,
        on_standby: bool,
        yields_to_grading: bool,
    ) -> Jail:
        environment = {**self._environment, **(variables or {})}
        plan = JailPlan(
            argv=[self._bash, "-c", self._ulimits + layout.inward(script), "bash"],
            environment={name: layout.inward(value) for name, value in environment.items()},
            cwd=layout.inward(cwd),
            root=layout.root,
            data=[],
            on_standby=on_standby,
            yields_to_grading=yields_to_grading,
            freeze_devices=False,
            landlock_abi=0,
            readable=[],
            listable=[],
            memory_bytes=self.limits.memory_bytes,
            processes=self.limits.processes,
            disk_bytes=self.limits.disk_bytes,
        )
        return Jail(self.lease, self.backend.confine(plan, layout))

    @cached_property
    def _ulimits(self) -> str:
        return ulimits(self.limits, self.backend.caps_processes)

    @cached_property
    def _bash(self) -> str:
        bash = shutil.which("bash", path=_SYSTEM_PATH)
        if bash is None:
            raise SandboxError("bash is not installed")
        return bash

    @cached_property
    def _environment(self) -> dict[str, str]:
        folders = [*([SHIMS] if self.shims else []), self.python.bin_folder, _SYSTEM_PATH]
        environment = {**ENVIRONMENT, "PATH": os.pathsep.join(folders), "SHELL": self._bash}
        if self.library_path:
            environment["LD_LIBRARY_PATH"] = self.library_path
        if self.python.user_site:
            environment["PYTHONPATH"] = self.python.user_site
        return environment
