"""What the env puts round every world before a harness sees it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from harness_gym.envs.core.failures import result_or_error, retried
from harness_gym.envs.core.family import World, WorldWrapper
from harness_space import Harness, Space, ToolCall, ToolResult, ToolSpec
from harness_space.tools.descriptions import with_descriptions


def wrapped_for(world: World, harness: Harness) -> World:
    """The tool that reads notes is there under every harness, so that context and tools stay
    independent. A world with `exact_tools` gets it only under a harness that saves side files."""
    settings, tools = harness.settings, harness.settings.tools
    namings = {tools.naming, tools.argument_naming or tools.naming} - {"canonical"}
    # The other namings let what has no description keep its words.
    loses_words = namings & {"alias", "opaque"} and renames_fairly(world, harness.space)
    if namings and (world.exact_tools or loses_words):
        world = DescriptionsWrapper(world)
    saves_notes = settings.context.to_file or settings.observation.spill
    if not world.keeps_notes and (saves_notes or not world.exact_tools):
        world = NotesWrapper(world)
    return FailureWrapper(world)


def renames_fairly(world: World, space: Space) -> bool:
    """Always, but for the bundled families under the paper's space, whose prompts are fixed."""
    package, _, module = type(world.unwrapped).__module__.partition(".envs.")
    is_bundled = package == "harness_gym" and not module.startswith(("functions.", "text_envs"))
    return not (is_bundled and space.name == "paper")


class FailureWrapper(WorldWrapper):
    """Applies the rule of `failures.py` to what a world does during the dialogue."""

    def call(self, call: ToolCall) -> ToolResult:
        return result_or_error(self.world.call, call, self.unscored_on)

    def user_reply(self, message: str) -> str | None:
        return retried(partial(self.world.user_reply, message), self.unscored_on)


class DescriptionsWrapper(WorldWrapper):
    """Keeps the meaning of a name that a harness takes away.

    Users' tools often say what an argument is by its name alone. Renamed, `move(source,
    destination)` could only be guessed at, and the drop in score would be put down to the model.
    """

    def offered(self, tools: Sequence[ToolSpec]) -> tuple[ToolSpec, ...]:
        return tuple(map(with_descriptions, tools))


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
