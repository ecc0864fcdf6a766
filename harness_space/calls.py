"""What passes between a harness and a world, in canonical names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Message = dict[str, Any]
"""One message in OpenAI's chat form."""


@dataclass(frozen=True, eq=False)
class ToolSpec:
    """A canonical tool. Create it once and share it: harnesses cache their renamings by identity.

    Harnesses rename tools and arguments, so no description may mention either by name.
    `arguments` maps each argument's name to its JSON schema.
    """

    name: str
    description: str
    arguments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    optional: tuple[str, ...] = ()


@dataclass(slots=True)
class ToolCall:
    """A canonical call, whose arguments already fit the tool's schema."""

    tool: str
    arguments: dict[str, Any]


@dataclass(slots=True)
class ToolResult:
    """What a call gave. `done` ends the episode.

    A world that needs an optional argument lists it in `missing`, and the harness reports it under
    the name that the policy knows. A turn whose calls are all `free` is not held against the
    turn limit.
    """

    output: str = ""
    exit_code: int = 0
    done: bool = False
    missing: tuple[str, ...] = ()
    free: bool = False


@dataclass(frozen=True, slots=True)
class Briefing:
    """What a world tells the policy at the start. `rules` join the system prompt's own."""

    task: str
    tools: tuple[ToolSpec, ...]
    rules: tuple[str, ...] = ()


def sole_text_argument(spec: ToolSpec) -> str:
    """The name of the one string that is enough to call a tool; empty if there is none."""
    names = [name for name in spec.arguments if name not in spec.optional] or list(spec.arguments)
    is_text = len(names) == 1 and spec.arguments[names[0]].get("type") == "string"
    return names[0] if is_text else ""
