"""Starter tasks as a source: `starter`, `starter:<count>` or `starter:<count>:<seed>`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from random import Random

from harness_gym.envs.clawgym.starter.kinds import KINDS
from harness_gym.envs.clawgym.starter.task_template import TaskTemplate
from harness_gym.envs.clawgym.task import Task, TaskSource, reward_script
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_space import ToolCall, UsageError
from harness_space.hashing import stable_hash

_EACH_KIND_BY_DEFAULT = 10
# A fixed time, so that a listing is the same in every run.
_MODIFIED_NS = 1_767_225_600 * 10**9


class StarterTasks(TaskSource):
    """Ids read `<kind>-<number>`. A task depends on its id and the seed alone."""

    has_solutions = True

    def __init__(self, name: str = "starter") -> None:
        match = re.fullmatch(r"starter(?::([1-9][0-9]{0,5})(?::([0-9]{1,18}))?)?", name)
        if match is None:
            raise UsageError(
                f"there is no source {name!r}; use 'starter', 'starter:<count>' (under a million) "
                "or 'starter:<count>:<seed>'"
            )
        self.name = name
        self._seed = int(match[2] or 0)
        kinds = list(KINDS)
        count = int(match[1] or _EACH_KIND_BY_DEFAULT * len(kinds))
        self.ids: Sequence[str] = [
            f"{kinds[index % len(kinds)]}-{index // len(kinds):03d}" for index in range(count)
        ]

    def load(self, task_id: str) -> Task:
        template = self._template(task_id)
        inputs = [
            TaskFile(path, text.encode(), modified_ns=_MODIFIED_NS)
            for path, text in template.files.items()
        ]
        reward = [
            reward_script(),
            TaskFile("check.py", Path(__file__).with_name("checker.py").read_bytes()),
            TaskFile("checks.json", json.dumps(template.checks).encode()),
        ]
        metadata = {"category": task_id.rpartition("-")[0], "grading_type": "automated"}
        return Task(template.prompt, inputs, reward, metadata, template.pages)

    def solution(self, task_id: str) -> Sequence[ToolCall]:
        return self._template(task_id).solution

    def _template(self, task_id: str) -> TaskTemplate:
        generate = KINDS[task_id.rpartition("-")[0]]
        return generate(Random(stable_hash("starter", self._seed, task_id)))
