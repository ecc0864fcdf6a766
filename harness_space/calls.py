"""What passes between a harness and a world, in canonical names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from harness_space.errors import UsageError

Message = dict[str, Any]
"""One message in OpenAI's chat form."""


@dataclass(frozen=True, eq=False)
class ToolSpec:
    """A canonical tool. Create it once and share it: harnesses cache their renamings by identity.

    Harnesses rename tools and arguments, so no description may mention either by name.
    `arguments` maps each argument's name to its JSON schema. It may also be one whole schema of
    type `object`, as function-calling APIs take; what that does not require is then optional.
    """

    name: str
    description: str
    arguments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    optional: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        given: Any = self.arguments
        if isinstance(given, Mapping) and given.get("type") == "object":
            whole = _without_references(given, given, self.name)
            given, required = whole.get("properties", {}), whole.get("required", ())
            object.__setattr__(self, "arguments", given)
            object.__setattr__(self, "optional", tuple(n for n in given if n not in required))
        if not isinstance(given, Mapping) or not all(
            isinstance(s, Mapping) for s in given.values()
        ):
            raise UsageError(
                f"the arguments of {self.name} must map each name to a JSON schema, as in "
                '{"path": {"type": "string"}}, or be one schema with "type": "object"'
            )


def _without_references(
    part: Any, whole: Mapping[str, Any], tool: str, seen: tuple[str, ...] = ()
) -> Any:
    """Each argument's schema is shown and checked alone, so it cannot point into the whole."""
    if isinstance(part, list):
        return [_without_references(item, whole, tool, seen) for item in part]
    if not isinstance(part, Mapping):
        return part
    if isinstance(reference := part.get("$ref"), str):
        section, _, name = reference.removeprefix("#/").partition("/")
        if reference in seen or name not in whole.get(section, ()):
            raise UsageError(f"in the schema of {tool}, {reference} is recursive or is not defined")
        beside = {key: value for key, value in part.items() if key != "$ref"}
        return _without_references(
            {**whole[section][name], **beside}, whole, tool, (*seen, reference)
        )
    definitions = ("$defs", "definitions") if part is whole else ()
    return {
        key: _without_references(value, whole, tool, seen)
        for key, value in part.items()
        if key not in definitions
    }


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
