"""Examines a ClawGym task: its prompt, its checker's code, and what that checker pays."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing

from harness_gym.audit.checker_code import read_checker_code
from harness_gym.audit.findings import CHECKS, Finding
from harness_gym.audit.prompts import named_files, web_request
from harness_gym.audit.trials import Trials
from harness_gym.envs.clawgym.checker_trials import CheckerTrials
from harness_gym.envs.clawgym.grading import NO_WORK, Grader
from harness_gym.envs.clawgym.imports import checker_imports
from harness_gym.envs.clawgym.sources import open_source
from harness_gym.envs.clawgym.task import Task
from harness_gym.envs.clawgym.world import ClawGymWorld
from harness_gym.envs.core.family import Runtime
from harness_gym.envs.sandbox import Sandboxes
from harness_gym.storage.downloads import data_home


class WorkspaceAuditor:
    def __init__(
        self, tasks: str | os.PathLike[str] | None, runtime: Runtime, network: bool | str
    ) -> None:
        self._source = source = open_source(tasks)
        self.name, self.ids, self.judged = source.name, source.ids, source.judged()
        lacking = {"unsupported"} if source.has_solutions else {"unsupported", "oracle"}
        self.offered = [check for check in CHECKS if check not in lacking]
        self._sandboxes = Sandboxes(runtime, [*source.private, data_home()], network=network)
        self._has_network = bool(network)
        self._grader = Grader(self._sandboxes)
        self._missing = CheckerTrials(self._grader).missing

    def examine(self, task_id: str, checks: Sequence[str]) -> Iterator[Finding]:
        task = self._source.load(task_id)
        named = named_files(task.prompt, {file.path for file in task.inputs})
        for path, words in named.missing.items():
            yield Finding(task_id, "inputs", f"{path}, in {words!r}")
        if not (self._has_network or task.pages) and (words := web_request(task.prompt)):
            yield Finding(task_id, "network", f"its prompt says {words!r}")
        if "imports" in checks:
            for name in self._missing(checker_imports(task)):
                yield Finding(task_id, "imports", name)
        if "clock" in checks or "runs-work" in checks:
            code = read_checker_code(task)
            for check, calls in (("clock", code.clock), ("runs-work", code.loaders)):
                for name, place in list(calls.items())[:1]:
                    yield Finding(task_id, check, f"{name}(), in {place}")
        if "oracle" in checks and (paid := self._solved(task_id, task)) < 1:
            yield Finding(task_id, "oracle", f"it scores {paid:.4g}", paid)
        trials = Trials(self._grader, task_id, task, named)
        if task.reward and any(each in checks for each in ("nothing", "empty", "crash", "varies")):
            yield from trials.without_work(checks)
        if task.reward and "forged" in checks:
            yield from trials.with_forgeries()

    def close(self) -> None:
        self._sandboxes.close()

    def _solved(self, task_id: str, task: Task) -> float:
        with closing(ClawGymWorld(task, self._sandboxes.open(), self._grader.grade)) as world:
            for call in self._source.solution(task_id):
                world.call(call)
            return world.score(NO_WORK).value
