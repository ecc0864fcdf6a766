"""Side files for worlds that have no files of their own."""

from dataclasses import replace
from typing import Any, cast

from harness_gym.envs.core.family import Ending, Score, World
from harness_space import Harness, ToolCall, ToolResult, ToolSpec

READ_NOTE = ToolSpec(
    "read_note",
    "Show a side file that was saved for you earlier in this conversation.",
    {"name": {"type": "string", "description": "What the side file is called."}},
)
# For a world that has a `read_note` of its own.
_READ_SIDE_FILE = replace(READ_NOTE, name="read_side_file")


class WorldWithNotes(World):
    def save_note(self, name: str, text: str) -> str: ...


def with_notes(world: World, harness: Harness) -> WorldWithNotes:
    """The tool is there under every harness, so that context and tools stay independent.

    A world with `exact_tools` gets it only under a harness that saves side files.
    """
    if hasattr(world, "save_note"):
        return cast(WorldWithNotes, world)
    is_needed = harness.settings.context.to_file or harness.settings.observation.spill
    return _NoteShelf(world, is_needed or not getattr(world, "exact_tools", False))


class _NoteShelf:
    def __init__(self, world: World, offers_tool: bool) -> None:
        briefing = world.briefing
        is_taken = any(tool.name == READ_NOTE.name for tool in briefing.tools)
        self._own = (_READ_SIDE_FILE if is_taken else READ_NOTE,) if offers_tool else ()
        self.briefing = replace(briefing, tools=(*briefing.tools, *self._own))
        self._world = world
        self._notes: dict[str, str] = {}
        if current := getattr(world, "current_tools", None):
            self.current_tools = lambda: (*current(), *self._own)

    def save_note(self, name: str, text: str) -> str:
        self._notes[name] = text
        return f"the side file {name}"

    def call(self, call: ToolCall) -> ToolResult:
        if not self._own or call.tool != self._own[0].name:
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
