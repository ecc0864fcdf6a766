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
        if isinstance(given, Mapping) and (
            given.get("type") == "object" or isinstance(given.get("$ref"), str)
        ):
            references = _References(given, self.name)
            whole = references.inlined(given)
            required = whole.get("required", ())
            given = references.completed(whole.get("properties", {}))
            object.__setattr__(self, "arguments", given)
            object.__setattr__(self, "optional", tuple(n for n in given if n not in required))
        if not isinstance(given, Mapping) or not all(
            isinstance(s, Mapping) for s in given.values()
        ):
            raise UsageError(
                f"the arguments of {self.name} must map each name to a JSON schema, as in "
                '{"path": {"type": "string"}}, or be one schema with "type": "object"'
            )


class _References:
    """Each argument's schema is checked alone, so it cannot point into the whole.

    References are written out. One that is recursive points into the argument's own `$defs`.
    """

    def __init__(self, whole: Mapping[str, Any], tool: str) -> None:
        self._whole, self._tool = whole, tool
        self._recursive: dict[str, str] = {}

    def inlined(self, part: Any, seen: tuple[str, ...] = ()) -> Any:
        if isinstance(part, list):
            return [self.inlined(item, seen) for item in part]
        if not isinstance(part, Mapping):
            return part
        left_out = ("$defs", "definitions") if part is self._whole else ()
        own = {key: value for key, value in part.items() if key not in left_out}
        if not isinstance(reference := own.get("$ref"), str):
            return {key: self.inlined(value, seen) for key, value in own.items()}
        del own["$ref"]
        if reference not in seen:
            return self.inlined({**self._target(reference), **own}, (*seen, reference))
        name = reference.removeprefix("#/$defs/").strip("#/").replace("/", "_") or "arguments"
        self._recursive[reference] = name
        return {"$ref": f"#/$defs/{name}", **self.inlined(own, seen)}

    def completed(self, arguments: Any) -> Any:
        if not self._recursive:
            return arguments
        definitions: dict[str, Any] = {}
        while missing := [r for r, name in self._recursive.items() if name not in definitions]:
            body = self.inlined(self._target(missing[0]), tuple(self._recursive))
            definitions[self._recursive[missing[0]]] = body
        return {
            name: {**own, "$defs": definitions} if "'$ref'" in repr(own) else own
            for name, own in arguments.items()
        }

    def _target(self, reference: str) -> dict[str, Any]:
        start, *steps = reference.split("/")
        found: Any = self._whole if start == "#" else None
        for step in steps:
            found = found.get(step) if isinstance(found, Mapping) else None
        if not isinstance(found, Mapping):
            raise UsageError(f"in the schema of {self._tool}, {reference} is not defined")
        return {key: value for key, value in found.items() if key not in ("$defs", "definitions")}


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
    """What a world tells the policy at the start. `rules` join the system prompt's own.

    `prompt` is a system prompt of the family's own. It takes the place of the base harness's, and
    follows any other.
    """

    task: str
    tools: tuple[ToolSpec, ...]
    rules: tuple[str, ...] = ()
    prompt: str = ""


def sole_text_argument(spec: ToolSpec) -> str:
    """The name of the one string that is enough to call a tool; empty if there is none."""
    names = [name for name in spec.arguments if name not in spec.optional] or list(spec.arguments)
    is_text = len(names) == 1 and spec.arguments[names[0]].get("type") == "string"
    return names[0] if is_text else ""
