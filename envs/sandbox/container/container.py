"""One container, which lasts as long as the pipe from us to its first process."""

import io
import os
import secrets
import shlex
import tarfile
import threading
import time
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import PurePosixPath

from harness_gym.envs.core.limits import Limits
from harness_gym.envs.sandbox.container.engine import LABEL, Engine, Image
from harness_gym.envs.sandbox.container.session import Session
from harness_gym.envs.sandbox.copy_files import TaskFile, require_inside
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.pipes import Capture

_FUNCTIONS = files(__package__).joinpath("control.sh").read_text(encoding="utf-8")
_REQUEST_SECONDS, _MOST_OUTPUT_BYTES = 300.0, 2**28
# Its group differs from any program's, which closes its pipes in /proc even to root.
_CONTROL_USER = "0:65533"
_PROXIES = [
    spelled(f"{scheme}_proxy")
    for scheme in ("http", "https", "ftp", "all", "no")
    for spelled in (str.lower, str.upper)
]

_open_containers: "weakref.WeakSet[Container]" = weakref.WeakSet()


class ContainerFailure(SandboxError):
    """A request failed in a container that had started. Where the policy is root, it may be why."""


class Container:
    """Its first process is a bash that runs our requests, with the functions of `control.sh`.

    Nothing inside can kill or stop it. It ends when its input does, even if we are killed, and the
    engine then removes the container.

    `network` is empty for none, or `container:NAME` for another's. An engine passes on its
    client's proxies, whose addresses may hold passwords, only `with_proxies`.
    """

    def __init__(
        self,
        engine: Engine,
        image: Image,
        limits: Limits,
        flags: Iterable[str],
        network: str,
        with_proxies: bool = False,
    ) -> None:
        self.engine, self.name = engine, f"hg-{secrets.token_hex(8)}"
        self._lock, self._owner, self._began = threading.RLock(), os.getpid(), time.time()
        self._is_closed = self.was_killed = False
        memory = str(limits.memory_bytes)
        # Docker has no switch for this, but leaves alone a variable that is given.
        proxies = {name: image.variables.get(name, "") for name in _PROXIES if not with_proxies}
        self._blank = " ".join(name for name in proxies if name not in image.variables)
        # Docker gives a container the name of one whose network it joins, and refuses another.
        is_named = engine.is_podman or not network.startswith("container:")
        self._control = Session(
            [
                *(engine.program, "run", "--rm", "--interactive", "--pull", "never"),
                *("--name", self.name, "--label", LABEL, "--init=false", "--no-healthcheck"),
                *("--log-driver", "none", "--network", network or "none"),
                *["--hostname=sandbox"] * is_named,
                *["--add-host=sandbox:127.0.1.1"] * (not network),
                *("--memory", memory, "--memory-swap", memory),
                *("--pids-limit", str(limits.processes)),
                *(f"--env={name}={value}" for name, value in proxies.items()),
                *("--user", _CONTROL_USER, "--workdir", "/", "--entrypoint", "bash"),
                *(*flags, image.id, "-s"),
            ]
        )
        _open_containers.add(self)
        self._control.begin(_FUNCTIONS, ":")

    def request(self, script: str, data: bytes = b"") -> str:
        """Runs a script as root, with `data` as its input, and gives its output."""
        prefix, out = self._control.status_prefix, Capture(_MOST_OUTPUT_BYTES, _MOST_OUTPUT_BYTES)
        # A bash that cannot fork gives up, and would take the container with it.
        rescue = f'kill -9 -1; exec bash -c {shlex.quote(_FUNCTIONS)}" ; . /dev/stdin"'
        rescue = f"echo {prefix}125; {rescue}"
        body = f"receive {len(data)} {shlex.quote(script)}" if data else f"{{ {script}\n}} <&-"
        line = f"trap {shlex.quote(rescue)} EXIT; {body} 2>&1; echo {prefix}$?; trap - EXIT\n"
        with self._lock:
            if self._is_closed:
                raise ContainerFailure("the container has ended")
            try:
                sent = line.encode(errors="replace") + data
                event, code = self._control.exchange(sent, _REQUEST_SECONDS, out, out)
            except BaseException:
                self._remove()
                raise
            if event != "status":
                # An exit code says nothing, since root inside can make the first process give any.
                with suppress(SandboxError):
                    self.was_killed = event == "ended" and (
                        self._control.wait() < 0 or self.engine.has_stopped(self.name, self._began)
                    )
                self._remove()
        if code != b"0":
            cause = "a request to the container failed" if code else "the container has ended"
            said = out.data[-500:].decode(errors="replace").strip()
            raise ContainerFailure(f"{cause}: {said or event}")
        return out.data.decode(errors="surrogateescape")

    def put(
        self, folder: str, placed: Iterable[TaskFile], owner: int = 0, first: str = ":"
    ) -> None:
        """Runs the script `first`, and then writes files with their modes and times."""
        where = shlex.quote(folder)
        unpack = f"mkdir -p {where} && tar -xpf - --numeric-owner -C {where}"
        self.request(f"{{ {first}\n}} <&- && {unpack}", _archive(placed, owner))

    def start(
        self, script: str, user: str, workdir: str, variables: Mapping[str, str], setup: str = ""
    ) -> Session:
        """Runs a bash script, whose input is what is sent to the session."""
        session = Session([self.engine.program, "exec", "-i", "-u", user, self.name, "bash", "-s"])
        # Through the pipe, since every user of this machine can read a command's arguments.
        exports = "".join(f"export {shlex.quote(f'{k}={v}')}; " for k, v in variables.items())
        # If memory runs out, these programs go before the first process does.
        expendable = "{ echo 1000 >/proc/self/oom_score_adj; } 2>&-; "
        where, blank = shlex.quote(workdir), f"unset {self._blank}; "
        enter = f"{{ cd {where} || {{ mkdir -p {where} && cd {where}; }} || cd /; }} 2>&-"
        try:
            session.begin(f"{expendable}{blank}{setup}{exports}{enter}; unset OLDPWD", script)
        except SandboxError as error:
            raise ContainerFailure(str(error)) from None
        return session

    def close(self) -> None:
        with self._lock:
            # A forked child has a copy of this object, but the container is still its parent's.
            if not self._is_closed and os.getpid() == self._owner:
                self._is_closed = True
                self._control.exchange(b"exit 0\n", 60, None, None)
                if self._control.wait():
                    self._remove()
                self._control.close()

    def _remove(self) -> None:
        self._is_closed = True
        at_once = ["--time", "0"] * self.engine.is_podman
        with suppress(SandboxError):
            self.engine.ask("rm", "--force", "--volumes", *at_once, self.name)
        self._control.close()


def _archive(placed: Iterable[TaskFile], owner: int) -> bytes:
    entries: dict[PurePosixPath, TaskFile] = {}
    for file in placed:
        path = PurePosixPath(require_inside(file))
        for parent in path.parents[:-1]:
            entries.setdefault(parent, TaskFile(str(parent), None, 0o755))
        entries[path] = file
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, file in sorted(entries.items()):
            entry = tarfile.TarInfo(str(path))
            entry.type = tarfile.DIRTYPE if file.content is None else tarfile.REGTYPE
            entry.size, entry.mode = len(file.content or b""), file.placed_mode
            entry.mtime = time.time() if file.modified_ns is None else file.modified_ns / 1e9
            entry.uid = entry.gid = owner
            archive.addfile(entry, io.BytesIO(file.content or b""))
    return buffer.getvalue()


def _let_go_in_child() -> None:
    """A child's copy of the pipe would keep a container alive after its owner's death."""
    for container in _open_containers:
        container._control.forget()


os.register_at_fork(after_in_child=_let_go_in_child)
