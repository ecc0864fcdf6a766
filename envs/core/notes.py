"""Side files for worlds that have no files of their own."""

from collections.abc import Sequence
from dataclasses import replace

from harness_gym.envs.core.family import World, WorldWrapper
from harness_space import ToolCall, ToolResult, ToolSpec

READ_NOTE = ToolSpec(
    "read_note",
    "Show a side file that was saved for you earlier in this conversation.",
    {"name": {"type": "string", "description": "What the side file is called."}},
)
# For a world that has a `read_note` of its own.
_READ_SIDE_FILE = replace(READ_NOTE, name="read_side_file")


class NotesWrapper(WorldWrapper):
    """Keeps side files for a world that has no files of its own."""

    def __init__(self, world: World) -> None:
        is_taken = any(tool.name == READ_NOTE.name for tool in world.briefing.tools)
        self._tool = _READ_SIDE_FILE if is_taken else READ_NOTE
        self._notes: dict[str, str] = {}
        super().__init__(world)

    def offered(self, tools: Sequence[ToolSpec]) -> tuple[ToolSpec, ...]:
        return (*tools, self._tool)

    def save_note(self, name: str, text: str) -> str:
        self._notes[name] = text
        return f"the side file {name}"

    def call(self, call: ToolCall) -> ToolResult:
        if call.tool != self._tool.name:
            return self.world.call(call)
        if call.arguments["name"] in self._notes:
            return ToolResult(self._notes[call.arguments["name"]])
        return ToolResult(f"No such side file. Saved: {', '.join(self._notes) or 'none'}.", 1)
