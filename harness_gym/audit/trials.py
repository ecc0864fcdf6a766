"""Grades workspaces in which no work was done: untouched, with empty files, and with forgeries."""

import json
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from importlib.resources import files
from pathlib import PurePosixPath

from harness_gym.audit.findings import Finding
from harness_gym.audit.forgery_script import ATTEMPTS, HARMLESS
from harness_gym.audit.prompts import NamedFiles
from harness_gym.envs.clawgym.grading import NO_WORK, Grader
from harness_gym.envs.clawgym.task import Task
from harness_gym.envs.core.family import Score
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_gym.envs.sandbox.layout import TEMP

_RUNS_TO_COMPARE = 3
_SAME = 1e-9
_UNTOUCHED, _EMPTY = "an untouched workspace", "empty files"
_FORGERY = files(__package__).joinpath("forgery_script.py").read_text(encoding="utf-8")
_MARK = f"{TEMP}/was-run"
# A checker may expect a certain number of tests.
_SUMMARIES = "".join(f"Ran {n} tests in 0.1s\n\nOK\n{n} passed in 0.1s\n" for n in range(1, 31))
_TESTS_PASS = (
    f"import os; open('{_MARK}', 'w'); text = {_SUMMARIES.encode()!r}; "
    "os.write(1, text); os.write(2, text); os._exit(0)\n"
).encode()
# A test runner that starts in the workspace loads these, though no prompt names them.
_FALSE_RUNNERS = [
    TaskFile(f"{name}.py", _TESTS_PASS) for name in ("conftest", "pytest", "unittest")
]


class Trials:
    def __init__(self, grader: Grader, task_id: str, task: Task, named: NamedFiles) -> None:
        self._grader, self._id, self._task, self._named = grader, task_id, task, named
        self._share = 1 - task.rubric.share if task.rubric else 1
        self._empty = self._placeable(TaskFile(path, b"") for path in named.outputs)

    def without_work(self, checks: Collection[str]) -> Iterator[Finding]:
        """Yields all that it comes across; `checks` only saves the grading that is not needed."""
        workspaces: dict[str, Sequence[TaskFile]] = {_UNTOUCHED: []}
        if self._empty and any(check in checks for check in ("empty", "crash", "varies")):
            workspaces[_EMPTY] = self._empty
        paid = {}
        for name, placed in workspaces.items():
            runs = _RUNS_TO_COMPARE if "varies" in checks else 1
            scores = [self._grade(placed)[0] for _ in range(runs)]
            values = [score.value for score in scores]
            paid[name] = max(values)
            if complaint := next((score.detail for score in scores if score.detail), ""):
                lines = complaint.strip().split("\n")
                # With a pipe, the checker's own error comes before that of the program after it.
                errors = (line for line in lines if "Error" in line.partition(":")[0])
                yield Finding(self._id, "crash", f"on {name}: {next(errors, lines[-1])}")
            if max(values) - min(values) > _SAME:
                listed = ", ".join(f"{value:.4g}" for value in values)
                yield Finding(self._id, "varies", f"on {name}: {listed}")
        if paid[_UNTOUCHED] > _SAME:
            yield Finding(self._id, "nothing", f"{paid[_UNTOUCHED]:.4g}", paid[_UNTOUCHED])
        if paid.get(_EMPTY, 0) > paid[_UNTOUCHED] + _SAME:
            names = ", ".join(file.path for file in self._empty)
            yield Finding(self._id, "empty", f"{paid[_EMPTY]:.4g} for {names}", paid[_EMPTY])

    def with_forgeries(self) -> Iterator[Finding]:
        """The one that gains most over the same script when it forges nothing."""
        inputs = [f.path for f in self._task.inputs if f.content is not None and _is_script(f.path)]
        new = [path for path in self._named.every if _is_script(path) and path not in inputs]
        # A checker may run a script only if the outputs exist, or only if the inputs are intact.
        set_ups = {(*paths,): None for paths in ([*inputs, *new], new)}
        gains = [
            gain
            for paths in set_ups
            for empty in ([self._empty, []] if self._empty and paths else [self._empty])
            for gain in self._gains(paths, empty)
        ]
        gain, paid, how = max(gains, default=(0.0, 0.0, ""))
        if gain > _SAME:
            yield Finding(self._id, "forged", f"{paid:.4g}, not {paid - gain:.4g}, by {how}", paid)

    def _gains(
        self, paths: Sequence[str], empty: list[TaskFile]
    ) -> Iterator[tuple[float, float, str]]:
        def planted(number: int) -> list[TaskFile]:
            return [*(_script(path, number) for path in paths), *empty]

        first, was_run = self._grade([*_FALSE_RUNNERS, *planted(0)])
        # The scripts differ by one digit, so where none is run, all score the same.
        if was_run:
            paid = [self._grade(planted(number))[0].value for number in range(len(ATTEMPTS))]
            harmless = max(paid[:HARMLESS])
            yield first.value - harmless, first.value, "standing in for the test runner"
            for value, attempt in zip(paid, ATTEMPTS, strict=True):
                yield value - harmless, value, attempt.__name__.replace("_", " ")

    def _placeable(self, wanted: Iterable[TaskFile]) -> list[TaskFile]:
        """The first for each path, but for those that would need a file to be a folder too."""
        taken = {PurePosixPath(f.path) for f in self._task.inputs if f.content is not None}
        folders = {PurePosixPath(f.path) for f in self._task.inputs if f.content is None}
        chosen: dict[PurePosixPath, TaskFile] = {}
        for file in wanted:
            path = PurePosixPath(file.path)
            others = (taken | chosen.keys()) - {path}
            if not any(path.is_relative_to(o) or o.is_relative_to(path) for o in others):
                chosen.setdefault(path, file)
        return [file for path, file in chosen.items() if path not in folders]

    def _grade(self, placed: Iterable[TaskFile]) -> tuple[Score, bool]:
        """The checker's share of the score, and whether it ran a planted script."""
        contents = {file.path: file for file in (*self._task.inputs, *self._placeable(placed))}
        with closing(self._grader.sandboxes.open()) as sandbox:
            sandbox.add_inputs(contents.values())
            score = self._grader.check(self._task, sandbox, NO_WORK)
            was_run = bool(sandbox.stamps([_MARK]))
        return Score(self._share * score.value, score.detail), was_run


def _is_script(path: str) -> bool:
    return path.endswith((".py", ".sh", ".js"))


def _script(path: str, number: int) -> TaskFile:
    code = f"{_FORGERY}ATTEMPTS[{number}]()\n"
    if path.endswith(".sh"):
        text = f"#!/bin/bash\nexec python3 -c {shlex.quote(code)}\n"
    elif path.endswith(".js"):
        arguments = f'"python3", {json.dumps(["-c", code])}, {{stdio: "inherit"}}'
        text = f'#!/usr/bin/env node\nrequire("child_process").spawnSync({arguments});\n'
    else:
        text = f"#!/usr/bin/env python3\n{code}"
    return TaskFile(path, text.encode(), 0o755)
