"""Tells a checker that can run on no workspace, which is our failure, from one that work breaks.

Each verdict rests on the task alone, so that nothing a policy does can leave it unscored.
"""

import re

from harness_gym.envs.clawgym.grading import Grader
from harness_gym.envs.clawgym.imports import checker_imports, missing_imports, named_modules
from harness_gym.envs.clawgym.task import BrokenTask, Task
from harness_gym.envs.core.family import Ending, Score
from harness_gym.envs.sandbox import Sandbox

_CANNOT_RUN = re.compile(
    r"[^\s:]+: command not found"
    r"|reward\.sh: line \d+: syntax error.*"
    r'|/reward/[^"]*", line \d+\n(?:  .*\n)*(?:Syntax|Indentation|Tab)Error.*'
)


class CheckerTrials:
    def __init__(self, grader: Grader) -> None:
        self._grader, self._sandboxes = grader, grader.sandboxes
        self._is_missing: dict[str, bool] = {}
        self._faults: dict[str, str] = {}

    def missing_modules(self, task: Task, only_required: bool = False) -> list[str]:
        """Those that the checker needs or, unless `only_required`, would use if it could."""
        # Most checkers name no missing module, and need not be parsed.
        if not self.missing(named_modules(task)):
            return []
        return self.missing(checker_imports(task, only_required))

    def require_runnable(self, task_id: str, task: Task) -> None:
        """Before an episode."""
        if missing := self.missing_modules(task, only_required=True):
            raise BrokenTask(
                f"the checker of {task_id} needs {', '.join(missing)}, which the Python that tasks "
                f"see lacks; install it for {self._sandboxes.interpreter}"
            )
        if fault := self._faults.get(task_id):
            raise BrokenTask(f"the checker of {task_id} cannot run: {fault}")

    def score(self, task_id: str, task: Task, sandbox: Sandbox, ending: Ending) -> Score:
        """Grades an episode. Raises if an untouched workspace meets the same fault."""
        score = self._grader.grade(task, sandbox, ending)
        if _CANNOT_RUN.search(score.detail) and task_id not in self._faults:
            fault = _CANNOT_RUN.search(self._grader.run_untouched(task)[0].stderr)
            self._faults[task_id] = " ".join(fault[0].split()) if fault else ""
        self.require_runnable(task_id, task)
        if score.value < 1 and not score.detail and (missing := self.missing_modules(task)):
            return Score(score.value, f"the checker had to do without {', '.join(missing)}")
        return score

    def missing(self, modules: set[str]) -> list[str]:
        if unknown := modules.difference(self._is_missing):
            missing = missing_imports(unknown, self._sandboxes)
            self._is_missing.update({name: name in missing for name in unknown})
        return [name for name in sorted(modules) if self._is_missing[name]]
