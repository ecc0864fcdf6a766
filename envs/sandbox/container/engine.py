"""The `docker` or `podman` command, and the images that it builds and keeps."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from harness_gym.envs.sandbox.errors import SandboxError
from harness_space.text import clip

ENGINE_VARIABLE = "HARNESS_GYM_ENGINE"
LABEL = "harness-gym"
_SECONDS = 120

_building: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


@dataclass(frozen=True)
class Image:
    id: str
    user: str
    workdir: str
    entrypoint: tuple[str, ...]
    variables: dict[str, str] = field(hash=False)


@dataclass(frozen=True)
class Engine:
    program: str
    is_podman: bool

    @property
    def default_network(self) -> str:
        return "podman" if self.is_podman else "bridge"

    def ask(self, *arguments: str, seconds: float = _SECONDS) -> str:
        """What the command prints. If it fails, the error has the end of what it said."""
        name = f"{os.path.basename(self.program)} {arguments[0]}"
        try:
            done = subprocess.run(
                [self.program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds,
                encoding="utf-8",
                errors="replace",
            )
        except subprocess.TimeoutExpired:
            raise SandboxError(f"`{name}` took more than {seconds:g} s") from None
        if done.returncode:
            said = (done.stdout[-800:] + done.stderr).strip()
            raise SandboxError(f"`{name}` failed: {clip(said, 2000)}")
        return done.stdout

    def image(self, name: str, seconds: float = 600) -> Image:
        """Pulls it unless the engine has it."""
        with _building[name]:
            if (found := self._stored(name)) is None:
                self.ask("pull", name, seconds=seconds)
        return found or self._inspect(name)

    def built_image(self, folder: Path, seconds: float) -> Image:
        """The image of a folder's Dockerfile. It is built again only when the folder changes."""
        name = f"localhost/{LABEL}:{folder_digest(folder)}"
        with _building[name]:
            if (found := self._stored(name)) is None:
                # Podman's own format ignores a Dockerfile's SHELL.
                dialect = ["--format", "docker"] * self.is_podman
                flags = ["--tag", name, "--label", LABEL, "--force-rm", *dialect]
                self.ask("build", *flags, str(folder.absolute()), seconds=seconds)
        return found or self._inspect(name)

    def has_stopped(self, container: str, since: float) -> bool:
        """Whether somebody has had the engine stop it."""
        end = ["--stream=false"] if self.is_podman else ["--until", f"{time.time():.3f}"]
        span = ["--since", str(int(since) - 1), *end]
        events = self.ask("events", "--filter", f"container={container}", *span)
        return bool(re.search(r"^\S.{0,50} container (kill|stop) ", events, re.MULTILINE))

    def _stored(self, name: str) -> Image | None:
        try:
            return self._inspect(name)
        except SandboxError:
            return None

    def _inspect(self, name: str) -> Image:
        found = json.loads(self.ask("image", "inspect", "--", name))[0]
        config = found.get("Config") or {}
        entrypoint = tuple(config.get("Entrypoint") or ())
        user, workdir = config.get("User") or "0", config.get("WorkingDir") or "/"
        variables = dict(each.partition("=")[::2] for each in config.get("Env") or ())
        return Image(found["Id"], user, workdir, entrypoint, variables)


def find_engine() -> Engine:
    """The one that the user names, or the first of docker and podman that answers."""
    return _find_engine(os.environ.get(ENGINE_VARIABLE, ""), os.environ.get("PATH", ""))


@cache
def _find_engine(named: str, path: str) -> Engine:
    problems = []
    for name in [named] if named else ["docker", "podman"]:
        if (program := shutil.which(name, path=path)) is None:
            problems.append(f"{name} is not on PATH")
            continue
        try:
            # `docker` is often podman under that name.
            engine = Engine(program, "podman" in Engine(program, False).ask("--version").lower())
            # This also shows that it answers. A live sandbox's container is never stopped.
            filters = ["--filter", f"label={LABEL}", "--filter", "until=10m"]
            engine.ask("container", "prune", "--force", *filters)
        except SandboxError as error:
            if "already running" not in str(error):
                problems.append(str(error))
                continue
        return engine
    raise SandboxError("; ".join(problems))


def folder_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        content = b""
        if path.is_symlink():
            content = os.fsencode(path.readlink())
        elif path.is_file():
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").digest()
        entry = (path.relative_to(folder).as_posix(), path.lstat().st_mode & 0o170111, content)
        digest.update(repr(entry).encode())
    return digest.hexdigest()[:32]
