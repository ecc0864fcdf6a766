"""Lets a harness that was written for ClawGym's workspace work in a task's own folder."""

from collections.abc import Iterator

from harness_gym.envs.sandbox.container.files import CommandFiles
from harness_gym.envs.sandbox.layout import WORKSPACE


class Workdir:
    """ClawGym's path stands for `path`, unless the task has a use of its own for it."""

    def __init__(self, path: str, instruction: str, has_clawgym_path: bool) -> None:
        self.path = path
        self._meant = WORKSPACE if has_clawgym_path or WORKSPACE in instruction else path

    def inward(self, text: str) -> str:
        return text.replace(WORKSPACE, self._meant)


class WorkdirFiles:
    def __init__(self, files: CommandFiles, workdir: Workdir) -> None:
        self._files, self._inward = files, workdir.inward

    def read(self, path: str, max_bytes: int) -> str:
        return self._files.read(self._inward(path), max_bytes)

    def write(self, path: str, text: str) -> None:
        self._files.write(self._inward(path), text)

    def tree(self, path: str, max_depth: int, max_entries: int) -> list[str]:
        return self._files.tree(self._inward(path), max_depth, max_entries)

    def texts(
        self, paths: list[str], max_bytes: int, total_bytes: int
    ) -> Iterator[tuple[str, str]]:
        return self._files.texts(paths, max_bytes, total_bytes)
