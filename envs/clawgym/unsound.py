"""The tasks of the public corpus that are left out by default, wherever a copy of them lies.

`scripts/list_unsound_tasks.py` writes the list, `unsound.csv`, from an audit.
"""

import csv
import hashlib
from contextlib import closing, suppress
from functools import cache
from importlib.resources import files

from harness_gym.envs.clawgym.folders import FolderTasks
from harness_gym.envs.clawgym.task import BrokenTask, Task, TaskSource
from harness_gym.envs.sandbox import Sandboxes

REASONS = {
    "nothing": "it pays for doing nothing",
    "inputs": "it lacks an input that its prompt names",
    "runs-work": "its checker loads the policy's code into its own process",
    "forged": "it pays for a forgery",
    "network": "it needs a network",
    "runs-programs": "its checker runs programs, and this kernel's Landlock cannot shield it",
}
_LANDLOCK_VERSION = "python3 -c 'import ctypes; print(ctypes.CDLL(None).syscall(444, 0, 0, 1))'"
_digests: dict[tuple[object, ...], str] = {}
_can_shield: dict[str, bool] = {}


def task_digest(task: Task) -> str:
    """The same for a checkout with Windows line ends."""
    digest = hashlib.sha256(task.prompt.encode(errors="replace"))
    for file in (*task.inputs, *task.reward):
        if file.content is not None:
            digest.update(repr((file.path, file.content.replace(b"\r\n", b"\n"))).encode())
    return digest.hexdigest()[:16]


def unsound_tasks(source: TaskSource, sandboxes: Sandboxes, has_network: bool) -> dict[str, str]:
    """Each one's id, with the reason. A task that has been edited is the user's own."""
    found = _listed_faults(source) if isinstance(source, FolderTasks) else {}
    harmless = {"network"} if has_network else set()
    if found and _shields_checkers(sandboxes):
        harmless.add("runs-programs")
    return {
        task_id: "; ".join(reasons)
        for task_id, faults in found.items()
        if (reasons := [REASONS[fault] for fault in faults if fault not in harmless])
    }


def _listed_faults(source: FolderTasks) -> dict[str, list[str]]:
    found = {}
    for task_id in filter(_listed().__contains__, source.ids):
        with suppress(BrokenTask, OSError):
            # Every worker of a run has an env, and need not read hundreds of tasks again.
            if (saved := source.last_saved(task_id)) not in _digests:
                _digests[saved] = task_digest(source.load(task_id))
            if faults := _listed()[task_id].get(_digests[saved]):
                found[task_id] = faults
    return found


@cache
def _listed() -> dict[str, dict[str, list[str]]]:
    """By id and then by digest, since the two splits use the same ids."""
    listed: dict[str, dict[str, list[str]]] = {}
    text = files(__package__).joinpath("unsound.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        listed.setdefault(row["task"], {})[row["digest"]] = row["faults"].split()
    return listed


def _shields_checkers(sandboxes: Sandboxes) -> bool:
    """Whether `checker_guard.py` gets the Landlock that it needs. An engine may block it."""
    if (name := sandboxes.backend.name) not in _can_shield:
        with closing(sandboxes.open()) as sandbox:
            version = sandbox.run(_LANDLOCK_VERSION, seconds=120).stdout.strip()
        _can_shield[name] = version.isdigit() and int(version) >= 2
    return _can_shield[name]
