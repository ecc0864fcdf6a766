"""A workspace sandbox in a container, with the same paths and limits as one on this machine."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness_gym.envs.core.limits import Limits
from harness_gym.envs.sandbox.config import ENVIRONMENT, ulimits
from harness_gym.envs.sandbox.container.container import Container
from harness_gym.envs.sandbox.container.engine import find_engine
from harness_gym.envs.sandbox.container.programs import (
    ContainerHost,
    ContainerProgram,
    ContainerTools,
    Login,
)
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.layout import (
    GIT_CONFIG,
    GIT_IDENTITY,
    HOME,
    NOTES,
    ROOT,
    TEMP,
    WORKSPACE,
)
from harness_gym.envs.sandbox.program import Completed
from harness_gym.envs.sandbox.view import hidden_within

IMAGE_VARIABLE = "HARNESS_GYM_IMAGE"
_BUILD_SECONDS = 1800
_NOBODY = 65534
_WRITABLE = f"{ROOT} /tmp /dev/shm /dev/mqueue"
# By owner, since a folder of the user's may be mounted among these.
_COUNTED = f"{_WRITABLE} -xdev -mindepth 1 -uid {_NOBODY}"
_REPAIR = (
    f"for path in {ROOT} {WORKSPACE} {HOME} {TEMP}; do "
    '[[ -d $path && ! -L $path ]] || { rm -f "$path"; mkdir "$path"; }; done; '
    f"rm -rf {GIT_CONFIG}; printf %s {shlex.quote(GIT_IDENTITY)} >{GIT_CONFIG}; "
    f"chown {_NOBODY}:{_NOBODY} {ROOT} {WORKSPACE} {HOME} {TEMP}; "
    f"chmod u+rwx {ROOT} {WORKSPACE} {HOME} {TEMP}; chmod 1777 /tmp"
)


class Containers:
    """What every container sandbox of one env has in common. `network` is empty for none."""

    name, caps_processes = "container", True

    def __init__(
        self, limits: Limits, private: Iterable[str], shared: Iterable[str], network: bool | str
    ) -> None:
        self.limits, self.engine = limits, find_engine()
        if named := os.environ.get(IMAGE_VARIABLE):
            self.image = self.engine.image(named)
        else:
            self.image = self.engine.built_image(Path(__file__).with_name("image"), _BUILD_SECONDS)
        self.network = self.engine.default_network if network is True else network or ""
        self.summary = (
            f"Each episode has a container of {self.engine.program}, with a read-only image, "
            f"{'a' if network else 'no'} network and an ordinary user."
        )
        self.flags = [
            *("--read-only", "--security-opt", "no-new-privileges", "--cap-drop", "ALL"),
            *(f"--cap-add={name}" for name in ("KILL", "CHOWN", "DAC_OVERRIDE", "FOWNER")),
            # The image's /root is closed to an ordinary user.
            *("--tmpfs", "/root:size=1m", "--volume", ROOT, "--volume", "/tmp"),
            *["--read-only-tmpfs=false"] * self.engine.is_podman,
            *_mounts(list(shared), private, self.engine.is_podman),
        ]

    def open(self) -> "ContainerSandbox":
        return ContainerSandbox(self)


class ContainerSandbox(ContainerTools):
    def __init__(self, of: Containers) -> None:
        container = Container(of.engine, of.image, of.limits, of.flags, of.network)
        variables = {**ENVIRONMENT, "SHELL": "/bin/bash"}
        login = Login(f"{_NOBODY}:{_NOBODY}", WORKSPACE, variables, ulimits(of.limits, False))
        super().__init__(_Host(container, login, of.limits, _COUNTED))
        container.request(f"chmod 755 /root; {_REPAIR}")

    def add_inputs(self, files: Iterable[TaskFile]) -> None:
        self.container.put(WORKSPACE, files, _NOBODY)
        if self.host.is_over_disk_limit():
            raise SandboxError("the task's input files are larger than limits.disk_bytes")

    def save_note(self, name: str, text: str) -> str:
        try:
            self.files.write(f"{NOTES}/{name}", text)
        except OSError:
            self.end_programs()
            note = TaskFile(f"{NOTES}/{name}".removeprefix(f"{ROOT}/"), text.encode())
            self.container.put(ROOT, [note], _NOBODY, first=f"{_REPAIR}; rm -rf {NOTES}")
        return f"the file {NOTES}/{name}"

    def seal(self) -> None:
        self.end_programs()
        outside = f"{_WRITABLE} -mindepth 1 -maxdepth 1 -user {_NOBODY} ! -path {WORKSPACE}"
        self.container.request(f"find {outside} -exec rm -rf {{}} + 2>&-; {_REPAIR}")

    def replace(self, name: str, files: Iterable[TaskFile]) -> None:
        # A link left dangling towards a checker's folder would pass its answers off as work.
        shapes = (name, f"{name}/*", f"*/{name}", f"*/{name}/*")
        into = " -o ".join(f"-lname {shlex.quote(shape)}" for shape in shapes)
        clear = (
            f"rm -rf {shlex.quote(f'{WORKSPACE}/{name}')}; "
            rf"find {WORKSPACE} \( {into} \) -xtype l -delete; :"
        )
        placed = [
            TaskFile(name, None, 0o755),
            *(replace(f, path=f"{name}/{f.path}") for f in files),
        ]
        self.container.put(WORKSPACE, placed, _NOBODY, first=clear)

    def replace_file(self, file: TaskFile) -> None:
        clear = f"rm -rf {shlex.quote(f'{WORKSPACE}/{file.path}')}"
        self.container.put(WORKSPACE, [file], _NOBODY, first=clear)

    def put(self, folder: str, files: Iterable[TaskFile]) -> None:
        self.container.put(folder, files)

    def stamps(self, paths: Sequence[str]) -> set[str]:
        form = r"%n\tchanged\t%i %z\n%n\twritten\t%s %y\n"
        script = f"xargs -0 stat --printf '{form}' 2>/dev/null; :"
        return set(self.container.request(script, "\0".join(paths).encode()).splitlines())

    def run(
        self, script: str, seconds: float, variables: Mapping[str, str] | None = None
    ) -> Completed:
        self.end_programs()
        self.container.request(_REPAIR)
        login = self.host.login
        login = replace(login, workdir=HOME, variables={**login.variables, **(variables or {})})
        completed = self.host.run(script, seconds, login)
        if completed.cause != "disk":
            self.host.require_room()
        return completed


class _Host(ContainerHost):
    def start_shell(self) -> ContainerProgram:
        self.container.request(_REPAIR)
        return super().start_shell()


def _mounts(shared: list[str], private: Iterable[str], is_podman: bool) -> list[str]:
    def bind(source: str, target: str) -> list[str]:
        return ["--mount", f'type=bind,"source={source}","target={target}",readonly']

    flags = [word for path in shared for word in bind(os.path.realpath(path), path)]
    for path in hidden_within(shared, private):
        # Podman would fill a tmpfs with what it covers.
        empty = ["--tmpfs", f"{path}:ro" + ",notmpcopyup" * is_podman]
        flags += empty if os.path.isdir(path) else bind("/dev/null", path)
    return flags
