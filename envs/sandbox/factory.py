"""Chooses a backend that works here, and opens sandboxes with it."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import closing

from harness_gym.envs.core.family import Runtime
from harness_gym.envs.sandbox.backends import Backend, Bubblewrap, Landlock, Unconfined
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.interpreter import find_interpreter
from harness_gym.envs.sandbox.launcher import Lease
from harness_gym.envs.sandbox.sandbox import Sandbox
from harness_gym.envs.sandbox.setting import Setting
from harness_gym.envs.sandbox.view import View, build_view
from harness_space.errors import UsageError, suggestion

BACKENDS: dict[str, Callable[[View], Backend]] = {
    "bubblewrap": Bubblewrap,
    "landlock": Landlock,
    "none": Unconfined,
}
_AUTO = ("bubblewrap", "landlock")
_FIX = (
    "Install bubblewrap (`apt install bubblewrap`) and allow user namespaces, or use Linux 5.13 or "
    "later with Landlock enabled. sandbox='none' runs the policy's code with no isolation at all."
)
# If any of this failed in an episode, every checker would silently give 0.
_TRIAL = "echo >trial && chmod 700 trial && python3 -c 'import json; print(6 * 7)'"
_proven: set[object] = set()


class Sandboxes:
    """`private` paths stay hidden from every sandbox; `shared` ones become readable in all."""

    def __init__(
        self,
        runtime: Runtime,
        private: Iterable[os.PathLike[str] | str] = (),
        shared: Iterable[str] = (),
    ) -> None:
        choices = ["auto", *BACKENDS]
        if runtime.sandbox not in choices:
            hint = suggestion(runtime.sandbox, choices)
            raise UsageError(f"there is no sandbox {runtime.sandbox!r}. {hint}")
        if sys.platform != "linux":
            raise UsageError("tasks that run code need Linux; elsewhere, use a container or a VM")
        python = find_interpreter(runtime.python)
        view = build_view(python, private, shared)
        self._lease = Lease()
        self.passed_over: list[str] = []
        for name in _AUTO if runtime.sandbox == "auto" else [runtime.sandbox]:
            try:
                self.setting = Setting(BACKENDS[name](view), python, runtime.limits, self._lease)
                self._prove()
                return
            except (SandboxError, OSError) as error:
                self.passed_over.append(f"{name}: {' '.join(str(error).split())}")
        self.close()
        raise UsageError(f"no sandbox works here ({'; '.join(self.passed_over)}). {_FIX}")

    def open(self) -> Sandbox:
        return Sandbox(self.setting)

    def close(self) -> None:
        """Call it after closing each sandbox. More can be opened afterwards."""
        self._lease.release()

    def _prove(self) -> None:
        setting = self.setting
        key = (setting.backend.name, setting.python, setting.limits, os.environ.get("PATH"))
        if key not in _proven:
            with closing(self.open()) as sandbox:
                trial = sandbox.run(_TRIAL, seconds=120)
            if trial.stdout.strip() != "42":
                raise SandboxError(f"Python does not run in it: {trial.stopped or trial.stderr}")
            _proven.add(key)
