"""A sandbox's folder: where it really is, and where the policy sees it."""

import os
import secrets
import shlex
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from harness_gym.envs.sandbox.daemon import disk
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.storage.locks import lock_folder

# The workspace is where ClawGym's checkers expect it. All else that is writable lies beside it, so
# that a backend which cannot remap paths has a single prefix to translate.
ROOT = "/root/.openclaw"
WORKSPACE = f"{ROOT}/workspace"
HOME = f"{ROOT}/home"
TEMP = f"{ROOT}/tmp"
NOTES = f"{ROOT}/notes"
SHIMS = f"{ROOT}/bin"
GIT_CONFIG = f"{ROOT}/.gitconfig"
GIT_IDENTITY = "[user]\nname = Agent\nemail = agent@localhost\n"

_LEAST_FREE_BYTES = 64 * 1024
# The sticky bit changes nothing in a private folder, and tells ours from others with such a name.
_FOLDER_MODE = 0o700 | stat.S_ISVTX


class Layout:
    """With `remaps`, programs see the fixed paths themselves; without, text is translated."""

    def __init__(self, remaps: bool, shims: dict[str, list[str]]) -> None:
        self.remaps = remaps
        self._shims = shims
        self._lock: int | None = None
        # In /tmp this is as long as ROOT, so translation keeps sizes and columns as they are.
        name = f"hg-{secrets.token_urlsafe(6)[:7]}"
        self.folder = os.path.join(os.path.realpath(tempfile.gettempdir()), name)
        # A policy can change the mode of a mount's top folder, so a private one goes around it.
        self.root = f"{self.folder}/root" if remaps else self.folder

    def create(self) -> None:
        # Until it is locked, another process may take it for abandoned.
        while self._lock is None or not os.fstat(self._lock).st_nlink:
            self._unlock()
            os.mkdir(self.folder, _FOLDER_MODE)
            with suppress(FileNotFoundError):
                self._lock = lock_folder(self.folder, is_shared=True)
        if self.remaps:
            os.mkdir(self.root, 0o700)
        os.mkdir(self.real(WORKSPACE))

    def remove(self) -> None:
        try:
            disk.remove(self.folder)
        finally:
            self._unlock()

    def repair(self) -> None:
        """Puts back the folders that a jail needs. Nothing may be running."""
        os.chmod(self.root, _FOLDER_MODE)
        for path in map(self.real, (WORKSPACE, HOME, TEMP)):
            mode = os.lstat(path).st_mode if os.path.lexists(path) else 0
            if not stat.S_ISDIR(mode):
                disk.remove(path)
                os.mkdir(path)
            elif mode & 0o700 != 0o700:
                os.chmod(path, mode | 0o700)
        # It is there already, or the disk is full, which `require_room` reports.
        with suppress(OSError), open(self.real(GIT_CONFIG), "x", encoding="utf-8") as file:
            file.write(GIT_IDENTITY)
        if self._shims:
            self._write_shims()

    def keep_only_workspace(self) -> None:
        os.chmod(self.root, _FOLDER_MODE)
        for name in os.listdir(self.root):
            if name != os.path.basename(WORKSPACE):
                disk.remove(os.path.join(self.root, name))
        self.repair()

    def require_room(self) -> None:
        """On a full disk, good work fails. Call this only while within the sandbox's own limit."""
        system = os.statvfs(self.folder)
        has_inodes = system.f_favail > 0 or system.f_files == 0
        if system.f_bavail * system.f_frsize < _LEAST_FREE_BYTES or not has_inodes:
            raise SandboxError("the disk that holds TMPDIR is full")

    def real(self, fixed_path: str) -> str:
        return self.root + fixed_path.removeprefix(ROOT)

    def inward(self, text: str) -> str:
        """`text` as programs in the sandbox must get it."""
        return text if self.remaps else text.replace(ROOT, self.root)

    def inward_bytes(self, data: bytes) -> bytes:
        if self.remaps or b"\0" in data:
            return data
        return data.replace(ROOT.encode(), os.fsencode(self.root))

    def outward(self, text: str) -> str:
        """`text` as the policy must see it. Even with remapping, /proc tells the real path."""
        text = text.replace(self.root, ROOT)
        return text.replace(os.path.basename(self.folder), os.path.basename(ROOT))

    def _unlock(self) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            os.close(lock)

    def _write_shims(self) -> None:
        folder = self.real(SHIMS)
        disk.remove(folder)
        os.mkdir(folder)
        for name, command in self._shims.items():
            with open(f"{folder}/{name}", "w", encoding="utf-8") as file:
                file.write(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            os.chmod(f"{folder}/{name}", 0o755)


def remove_abandoned_folders() -> None:
    """Those of sandboxes whose owner and daemon were both killed."""
    for folder in Path(tempfile.gettempdir()).glob("hg-???????"):
        with suppress(OSError):
            status = folder.lstat()
            if (status.st_mode, status.st_uid) == (stat.S_IFDIR | _FOLDER_MODE, os.getuid()):
                lock = lock_folder(folder, is_shared=False)
                try:
                    disk.remove(str(folder))
                finally:
                    os.close(lock)
