"""One tool under a harness's names."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from harness_space.calls import ToolCall, ToolSpec
from harness_space.tools.arguments import BadArgument, admits_null, checked

if TYPE_CHECKING:
    from harness_space.config.settings import Facade, WorkflowTool


@dataclass(frozen=True, slots=True)
class ShownTool:
    """`arguments` maps the spec's names to shown ones, and `position` is its place unshuffled.

    A distractor has a `reply`. A tool with none of the last three fields is the world's own.
    """

    name: str
    spec: ToolSpec
    arguments: dict[str, str] = field(default_factory=dict)
    position: int = 0
    reply: str | None = None
    facade: "Facade | None" = None
    workflow: "WorkflowTool | None" = None

    def decode(self, given: Mapping[str, Any]) -> ToolCall:
        """Raises `BadArgument`. Its text never repeats a name of the policy's own making."""
        for name in given:
            if name not in self.arguments.values():
                raise BadArgument("an argument is not one that this tool takes")
        arguments = {}
        for name, shown in self.arguments.items():
            if given.get(shown) is not None or (
                shown in given and admits_null(self.spec.arguments[name])
            ):
                try:
                    arguments[name] = checked(given[shown], self.spec.arguments[name])
                except BadArgument as problem:
                    raise BadArgument(f"{shown} {problem}") from None
            elif name not in self.spec.optional:
                raise BadArgument(self.missing([name]))
        return ToolCall(self.spec.name, arguments)

    def missing(self, names: Iterable[str]) -> str:
        return f"{' and '.join(self.arguments.get(name, name) for name in names)} must be given"

    def argument_schemas(self) -> dict[str, dict[str, Any]]:
        return {shown: dict(self.spec.arguments[name]) for name, shown in self.arguments.items()}

    def schema(self) -> dict[str, Any]:
        names = self.arguments.items()
        properties = self.argument_schemas()
        parameters: dict[str, Any] = {
            "type": "object",
            "properties": properties,
            "required": [shown for name, shown in names if name not in self.spec.optional],
        }
        # A reference starts from the top of the schema that it is in.
        for own in properties.values():
            if "$defs" in own:
                parameters.setdefault("$defs", {}).update(own.pop("$defs"))
        described = {"name": self.name, "description": self.spec.description}
        return {"type": "function", "function": {**described, "parameters": parameters}}
