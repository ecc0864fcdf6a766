"""Chooses a backend that works here, and opens sandboxes with it."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial

from harness_gym.envs.core.family import Runtime
from harness_gym.envs.sandbox.backends import Backend, Bubblewrap, Landlock, Unconfined
from harness_gym.envs.sandbox.config import SandboxConfig
from harness_gym.envs.sandbox.container.sandbox import IMAGE_VARIABLE, Containers
from harness_gym.envs.sandbox.diagnostics import fixes
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.interpreter import find_interpreter
from harness_gym.envs.sandbox.launcher import Lease
from harness_gym.envs.sandbox.layout import remove_abandoned_folders
from harness_gym.envs.sandbox.local import LocalSandbox
from harness_gym.envs.sandbox.sandbox import Sandbox
from harness_gym.envs.sandbox.view import View, build_view, shared_paths
from harness_space.errors import UsageError, suggestion

_LOCAL: dict[str, Callable[[View], Backend]] = {
    "bubblewrap": Bubblewrap,
    "landlock": Landlock,
    "none": Unconfined,
}
_AUTO = ("bubblewrap", "landlock", "container")
_CHOICES = ("auto", *_AUTO, "none")
# If any of this failed in an episode, every checker would silently give 0.
_TRIAL = "echo >trial && chmod 700 trial && python3 -c 'import json; print(6 * 7)'"
_proven: set[object] = set()


class Sandboxes:
    """`private` paths stay hidden from every sandbox; `shared` ones become readable in all.

    `network` is True or the name of one of the engine's networks, and needs a container.
    """

    backend: Backend | Containers
    interpreter: str
    """Says which Python tasks see."""
    open: Callable[[], Sandbox]

    def __init__(
        self,
        runtime: Runtime,
        private: Iterable[os.PathLike[str] | str] = (),
        shared: Iterable[str] = (),
        network: bool | str = False,
    ) -> None:
        if runtime.sandbox not in _CHOICES:
            hint = suggestion(runtime.sandbox, _CHOICES)
            raise UsageError(f"there is no sandbox {runtime.sandbox!r}. {hint}")
        if network and runtime.sandbox not in ("auto", "container"):
            raise UsageError(f"a network needs sandbox='container', not {runtime.sandbox!r}")
        self.limits, self._runtime, self._lease = runtime.limits, runtime, Lease()
        self._private, self._shared = [os.fspath(path) for path in private], shared_paths(shared)
        self.passed_over: list[str] = []
        chosen = "container" if network else runtime.sandbox
        for name in _AUTO if chosen == "auto" else [chosen]:
            try:
                self._prove(
                    self._use_container(network) if name == "container" else self._use(name)
                )
                return
            except (SandboxError, OSError) as error:
                self.passed_over.append(f"{name}: {' '.join(str(error).split())}")
        self.close()
        advice = " ".join(fixes(self.passed_over))
        raise UsageError(f"no sandbox works here ({'; '.join(self.passed_over)}). {advice}")

    def close(self) -> None:
        """Call it after closing each sandbox. More can be opened afterwards."""
        self._lease.release()

    def _use(self, name: str) -> object:
        """Returns all that decides whether the backend works."""
        if sys.platform != "linux":
            raise SandboxError("it needs Linux")
        python = find_interpreter(self._runtime.python)
        view = build_view(python, self._private, self._shared)
        # A Python from a cluster's modules finds its own libraries this way.
        libraries = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
        library_path = os.pathsep.join(p for p in libraries if os.path.isabs(p) and view.shows(p))
        self.setting = SandboxConfig(
            _LOCAL[name](view), python, self.limits, self._lease, library_path
        )
        self.backend, self.interpreter = self.setting.backend, python.executable
        self.open = partial(LocalSandbox, self.setting)
        return name, python, view.visible, os.environ.get("PATH")

    def _use_container(self, network: bool | str) -> object:
        if self._runtime.python is not None:
            raise SandboxError(f"python= names a program of this machine; set {IMAGE_VARIABLE}")
        self.backend = containers = Containers(self.limits, self._private, self._shared, network)
        self.interpreter = f"python3 of the image {containers.image.id[:19]}"
        self.open = containers.open
        return containers.engine, containers.image, containers.network

    def _prove(self, key: object) -> None:
        if (key, self.limits) not in _proven:
            remove_abandoned_folders()
            with closing(self.open()) as sandbox:
                trial = sandbox.run(_TRIAL, seconds=120)
            if trial.stdout.strip() != "42":
                raise SandboxError(f"Python does not run in it: {trial.stopped or trial.stderr}")
            _proven.add((key, self.limits))
