"""Side files for worlds that have no files of their own."""

from dataclasses import replace
from typing import Any, Protocol, cast

from harness_gym.envs.core.family import Ending, Score, World
from harness_space import ToolCall, ToolResult, ToolSpec

READ_NOTE = ToolSpec(
    "read_note",
    "Show a side file that was saved for you earlier in this conversation.",
    {"name": {"type": "string", "description": "What the side file is called."}},
)


class WorldWithNotes(World, Protocol):
    def save_note(self, name: str, text: str) -> str: ...


def with_notes(world: World) -> WorldWithNotes:
    """The tool is there under every harness, so that context and tools stay independent."""
    return cast(WorldWithNotes, world) if hasattr(world, "save_note") else _NoteShelf(world)


class _NoteShelf:
    def __init__(self, world: World) -> None:
        self.briefing = replace(world.briefing, tools=(*world.briefing.tools, READ_NOTE))
        self._world = world
        self._notes: dict[str, str] = {}

    def save_note(self, name: str, text: str) -> str:
        self._notes[name] = text
        return f"the side file {name}"

    def call(self, call: ToolCall) -> ToolResult:
        if call.tool != READ_NOTE.name:
            return self._world.call(call)
        if call.arguments["name"] in self._notes:
            return ToolResult(self._notes[call.arguments["name"]])
        return ToolResult(f"No such side file. Saved: {', '.join(self._notes) or 'none'}.", 1)

    def score(self, ending: Ending) -> Score:
        return self._world.score(ending)

    def close(self) -> None:
        self._world.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._world, name)
