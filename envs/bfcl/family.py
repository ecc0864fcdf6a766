"""The BFCL family, and its world: one conversation with one of BFCL's users."""

import json
from copy import deepcopy

from harness_gym.envs.bfcl.dataset import CATEGORIES, DATASET
from harness_gym.envs.bfcl.tasks import Task, read_category
from harness_gym.envs.bfcl.upstream import FAILED, Instances, Upstream, load_upstream
from harness_gym.envs.core.arguments import check_task
from harness_gym.envs.core.family import Ending, Family, Runtime, Score, World
from harness_gym.envs.small.family import Selection, Tasks
from harness_space import Briefing, ToolCall, ToolResult, ToolSpec, UsageError

_RULES = (
    "The user may have several requests. When you have dealt with one, or cannot go on without "
    "more information or another tool, say so with no tool call, and the user will reply.",
)


class BFCLWorld(World):
    exact_tools = True

    def __init__(self, task: Task, upstream: Upstream) -> None:
        self._task, self._upstream = task, upstream
        self._instances = Instances(upstream, task.entry)
        self._made: list[list[ToolCall]] = [[]]
        self.briefing = Briefing(task.turns[0].message, task.turns[0].tools, _RULES)

    def call(self, call: ToolCall) -> ToolResult:
        self._made[-1].append(deepcopy(call))
        output = self._instances.run(call)
        return ToolResult(output, int(output.startswith((FAILED, '{"error"'))))

    def user_reply(self, message: str) -> str | None:
        if len(self._made) == len(self._task.turns):
            return None
        self._made.append([])
        return self._task.turns[len(self._made) - 1].message

    def current_tools(self) -> tuple[ToolSpec, ...]:
        return self._task.turns[len(self._made) - 1].tools

    def score(self, ending: Ending) -> Score:
        reference = [turn.reference for turn in self._task.turns]
        if len(self._made) < len(reference):
            return Score(0, f"it ended in the user's turn {len(self._made)} of {len(reference)}")
        try:
            verdict = self._upstream.verdict(self._task.entry, self._made, reference)
        except RecursionError:
            return Score(0, "a folder is inside itself")
        return Score(float(verdict["valid"]), verdict.get("error_message", ""))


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
