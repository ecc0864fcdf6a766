"""Grades workspaces in which no work was done."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from pathlib import PurePosixPath

from harness_gym.audit.findings import Finding
from harness_gym.envs.clawgym.grading import run_checker
from harness_gym.envs.clawgym.task import Task
from harness_gym.envs.core.family import Ending, Score
from harness_gym.envs.sandbox import Sandboxes
from harness_gym.envs.sandbox.placing import TaskFile

GRADED_CHECKS = frozenset({"nothing", "empty", "crash", "varies"})
_RUNS_TO_COMPARE = 3
_SAME = 1e-9
_UNTOUCHED, _EMPTY = "an untouched workspace", "empty files"


def graded_findings(
    sandboxes: Sandboxes, task_id: str, task: Task, outputs: list[str], checks: Collection[str]
) -> Iterator[Finding]:
    """It yields whatever it comes across; `checks` only saves the grading that they do not need."""
    workspaces: dict[str, Sequence[TaskFile]] = {_UNTOUCHED: []}
    if any(check in checks for check in GRADED_CHECKS - {"nothing"}) and outputs:
        workspaces[_EMPTY] = _empty_files(task, outputs)
    share = 1 - task.rubric.share if task.rubric else 1
    paid = {}
    for name, files in workspaces.items():
        runs = _RUNS_TO_COMPARE if "varies" in checks else 1
        scores = [_grade(sandboxes, task, files) for _ in range(runs)]
        values = [share * score.value for score in scores]
        paid[name] = max(values)
        if complaint := next((score.detail for score in scores if score.detail), ""):
            lines = complaint.strip().split("\n")
            # With a pipe, the checker's own error comes before that of the program after it.
            cause = next((line for line in lines if "Error" in line.partition(":")[0]), lines[-1])
            yield Finding(task_id, "crash", f"on {name}: {cause}")
        if max(values) - min(values) > _SAME:
            listed = ", ".join(f"{value:.4g}" for value in values)
            yield Finding(task_id, "varies", f"on {name}: {listed}")
    if paid[_UNTOUCHED] > _SAME:
        yield Finding(task_id, "nothing", f"{paid[_UNTOUCHED]:.4g}", paid[_UNTOUCHED])
    if paid.get(_EMPTY, 0) > paid[_UNTOUCHED] + _SAME:
        names = ", ".join(file.path for file in workspaces[_EMPTY])
        yield Finding(task_id, "empty", f"{paid[_EMPTY]:.4g} for {names}", paid[_EMPTY])


def _empty_files(task: Task, outputs: list[str]) -> list[TaskFile]:
    """Leaves out a path that would need a file to be a folder too."""
    files = {PurePosixPath(file.path) for file in task.inputs if file.content is not None}
    chosen = []
    for path in map(PurePosixPath, outputs):
        if not any(path.is_relative_to(other) or other.is_relative_to(path) for other in files):
            files.add(path)
            chosen.append(TaskFile(str(path), b""))
    return chosen


def _grade(sandboxes: Sandboxes, task: Task, files: Sequence[TaskFile]) -> Score:
    with closing(sandboxes.open()) as sandbox:
        sandbox.add_inputs([*task.inputs, *files])
        return run_checker(sandbox, task, Ending("answer", "", []))
