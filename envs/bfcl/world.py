"""One conversation with one of BFCL's users."""

from copy import deepcopy

from harness_gym.envs.bfcl.tasks import Task
from harness_gym.envs.bfcl.upstream import FAILED, Backend, Upstream
from harness_gym.envs.core.family import Ending, Score, World
from harness_space import Briefing, ToolCall, ToolResult, ToolSpec

_RULES = (
    "The user may have several requests. When you have dealt with one, or cannot go on without "
    "more information or another tool, say so with no tool call, and the user will reply.",
)


class BFCLWorld(World):
    exact_tools = True

    def __init__(self, task: Task, upstream: Upstream) -> None:
        self._task, self._upstream = task, upstream
        self._backend = Backend(upstream, task.entry)
        self._made: list[list[ToolCall]] = [[]]
        self.briefing = Briefing(task.turns[0].message, task.turns[0].tools, _RULES)

    def call(self, call: ToolCall) -> ToolResult:
        self._made[-1].append(deepcopy(call))
        output = self._backend.run(call)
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
