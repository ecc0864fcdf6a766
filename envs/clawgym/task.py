"""A task, whichever format it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from harness_gym.envs.clawgym.task_judge import Rubric
from harness_gym.envs.core.failures import Outage
from harness_gym.envs.core.limits import Limits
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_gym.envs.sandbox.layout import WORKSPACE
from harness_space import ToolCall

REWARD_FOLDER = f"{WORKSPACE}/reward"

_MEAN_OF_JSON = """\
import json, sys
result = json.load(sys.stdin)
if isinstance(result, dict) and result:
    print(sum(map(float, result.values())) / len(result))
else:
    print(float(result) if isinstance(result, (int, float)) else 0.0)
"""


class BrokenTask(Outage):
    """One task's files are unusable. Its episodes go unscored, and the others go on."""


@dataclass(frozen=True)
class Task:
    """`inputs` are relative to the workspace and `reward` to its folder; `pages` go by URL.

    A task with a `rubric` needs a judge, and may then have no `reward` at all.
    """

    prompt: str
    inputs: Sequence[TaskFile]
    reward: Sequence[TaskFile]
    metadata: dict[str, Any] = field(default_factory=dict)
    pages: dict[str, str] = field(default_factory=dict)
    rubric: Rubric | None = None


class TaskSource:
    """A set of tasks in one format."""

    name: str
    ids: Sequence[str]
    private: Sequence[str] = ()
    """The paths that hold its checkers, which no sandbox may read."""
    modules: Sequence[str] = ()
    """What grading imports beyond the base install."""
    most_bytes = Limits().disk_bytes
    """A task whose files are larger is refused unread, since no sandbox could hold it."""
    has_solutions = False

    def load(self, task_id: str) -> Task:
        raise NotImplementedError

    def judged(self) -> Sequence[str]:
        """The ids of the tasks that need a judge."""
        return ()

    def solution(self, task_id: str) -> Sequence[ToolCall]:
        """If it `has_solutions`: canonical calls, one a turn, that score 1."""
        return ()


def reward_script(hook: str = f"python3 {REWARD_FOLDER}/check.py {WORKSPACE}") -> TaskFile:
    """A `reward.sh` that scores as ClawGym does: the mean of the values that `hook` prints."""
    script = f"#!/usr/bin/env bash\nset -euo pipefail\n{hook} | python3 -c '\n{_MEAN_OF_JSON}'\n"
    return TaskFile("reward.sh", script.encode(), 0o755)
