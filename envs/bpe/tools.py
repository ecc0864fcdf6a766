"""The four canonical tools. Their descriptions name no tool and no argument."""

from dataclasses import replace

from harness_space import ToolSpec


def _tool(name: str, description: str, argument: str, optional: bool = False) -> ToolSpec:
    schema = {"type": "string", "description": argument}
    return ToolSpec(name, description, {"text": schema}, ("text",) * optional)


TRACK = _tool(
    "track",
    "Look up what you have already seen in this task: where things are, and in what state.",
    "Part of the name of one thing or place. Leave it empty for the latest.",
    optional=True,
)
COMMIT = _tool(
    "commit",
    "Set your next subgoal and see your plan. The subgoals before it are marked complete.",
    "The one subgoal that you take on now.",
)
RECALL = _tool(
    "recall",
    "Ask what earlier tasks taught: where to find a thing, how to do the task, or mistakes to "
    "avoid.",
    "Your question. Leave it empty to ask about the task itself.",
    optional=True,
)
NOTE = _tool(
    "note",
    "Save an insight that would help in later tasks.",
    "The insight, in one sentence.",
)

STORES = {TRACK: "belief", COMMIT: "plan", RECALL: "experience", NOTE: "experience"}
# The bundled action spaces leave a tool out of their prompt by these words.
SWITCHED_OFF = "This is switched off, and always fails."
OFF = {
    tool: replace(tool, description=SWITCHED_OFF, arguments={"text": {"type": "string"}})
    for tool in STORES
}
