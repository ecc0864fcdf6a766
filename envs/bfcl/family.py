"""The BFCL family."""

import json
from copy import deepcopy

from harness_gym.envs.bfcl.dataset import CATEGORIES, DATASET
from harness_gym.envs.bfcl.tasks import Task, read_category
from harness_gym.envs.bfcl.upstream import load_upstream
from harness_gym.envs.bfcl.world import BFCLWorld
from harness_gym.envs.core.arguments import check_task
from harness_gym.envs.core.family import Family, Runtime
from harness_gym.envs.small.family import Selection, Tasks
from harness_space import ToolCall, UsageError


class BFCL(Family):
    """`tasks` is `bfcl` or a `bfcl_eval` folder, with `:miss_func` or the like for one category."""

    def __init__(self, tasks: Tasks = None, runtime: Runtime | None = None) -> None:
        selection = Selection.of(tasks, DATASET.name, CATEGORIES)
        folder = (selection.path or DATASET.folder).resolve()
        if not (folder / "data").is_dir():
            raise UsageError(
                f"{folder} does not hold BFCL. Run `harness-gym data get bfcl`, or give the path "
                "of a bfcl_eval folder as tasks"
            )
        self.source, self._upstream = selection.source, load_upstream(folder)
        self._tasks: dict[str, Task] = {}
        for category in [selection.part] if selection.part else CATEGORIES:
            self._tasks |= read_category(folder, category, self._upstream)
        self.task_ids = list(self._tasks)

    def open(self, task_id: str, seed: int) -> BFCLWorld:
        return BFCLWorld(self._tasks[task_id], self._upstream)

    def reference_calls(self, task_id: str) -> list[list[ToolCall]]:
        """For each of the user's turns. A turn that lacks a tool or a value has none."""
        check_task(task_id, self._tasks, self.source)
        return [deepcopy(list(turn.reference)) for turn in self._tasks[task_id].turns]

    def task_content(self, task_id: str) -> bytes:
        return json.dumps([turn.message for turn in self._tasks[task_id].turns]).encode()
