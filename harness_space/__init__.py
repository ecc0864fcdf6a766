"""Components, realizations, named sets and assignment, and a harness's turns as pure logic."""

from harness_space.calls import Briefing, ToolCall, ToolResult, ToolSpec
from harness_space.config.loading import load_space
from harness_space.errors import UsageError
from harness_space.sets.assignment import Assigner
from harness_space.sets.named import harness_set
from harness_space.space import Harness, Space

__all__ = [
    "Assigner",
    "Briefing",
    "Harness",
    "Space",
    "ToolCall",
    "ToolResult",
    "ToolSpec",
    "UsageError",
    "harness_set",
    "load_space",
]
