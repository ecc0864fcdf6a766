"""What a task's world may ask of one episode's sandbox, whichever backend it has."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from harness_gym.envs.core.limits import Limits
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_gym.envs.sandbox.program import Completed
from harness_gym.envs.sandbox.shell import Shell


class Files(Protocol):
    """The policy's files, reached with its own rights. Errors are `OSError`s with a `strerror`.

    Paths are those that the policy sees, or relative to the workspace.
    """

    def read(self, path: str, max_bytes: int) -> str:
        """Bytes that are not UTF-8 become surrogates, which `write` turns back."""

    def write(self, path: str, text: str) -> None:
        """Creates any folders on the way. An existing file keeps its mode."""

    def tree(self, path: str, max_depth: int, max_entries: int) -> list[str]:
        """Paths under a folder, nearest first, without hidden names. Folders end with a slash."""

    def texts(
        self, paths: list[str], max_bytes: int, total_bytes: int
    ) -> Iterator[tuple[str, str]]:
        """Each of these files that can be read within the limits, with its text."""


class Sandbox(Protocol):
    """A workspace, the policy's shell, and a clean place to grade."""

    limits: Limits
    shell: Shell

    @property
    def files(self) -> Files: ...

    def add_inputs(self, files: Iterable[TaskFile]) -> None:
        """Fills the workspace, before the policy's first call."""

    def save_note(self, name: str, text: str) -> str:
        """Saves a side file outside the workspace, whatever the policy has done to its folder."""

    def seal(self) -> None:
        """Ends the policy's processes, and removes all it made outside the workspace."""

    def replace(self, name: str, files: Iterable[TaskFile]) -> None:
        """After `seal`: puts a folder of ours in the workspace, in place of any of that name."""

    def replace_file(self, file: TaskFile) -> None:
        """After `seal`: the same for one file at the top of the workspace."""

    def put(self, folder: str, files: Iterable[TaskFile]) -> None:
        """After `seal`: makes a folder of ours beside the workspace."""

    def stamps(self, paths: Sequence[str]) -> set[str]:
        """Two lines for each path that exists. One changes with any change to it, and no program
        can put it back. The other changes only with its content.
        """

    def run(
        self, script: str, seconds: float, variables: Mapping[str, str] | None = None
    ) -> Completed:
        """Runs a bash script of ours, from the home folder. It ends the shell."""

    def close(self) -> None: ...
