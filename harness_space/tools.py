"""The tool interface: shows canonical tools under a harness's names, and decodes calls back."""

import json
import marshal
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from harness_space.arguments import BadArgument, checked
from harness_space.calls import ToolCall, ToolSpec
from harness_space.errors import UsageError, suggestion
from harness_space.naming import Namer
from harness_space.space import Harness


@dataclass(frozen=True, slots=True)
class ShownTool:
    """`arguments` maps canonical names to shown ones. Only a distractor has a `reply`."""

    name: str
    spec: ToolSpec
    arguments: dict[str, str]
    reply: str | None

    def decode(self, given: Mapping[str, Any]) -> ToolCall:
        """Raises `BadArgument`. Its text never repeats a name of the policy's own making."""
        if not all(name in self.arguments.values() for name in given):
            raise BadArgument("an argument is not one that this tool takes")
        arguments = {}
        for name, shown in self.arguments.items():
            if given.get(shown) is not None:
                try:
                    arguments[name] = checked(given[shown], self.spec.arguments[name])
                except BadArgument as problem:
                    raise BadArgument(f"{shown} {problem}") from None
            elif name not in self.spec.optional:
                raise BadArgument(self.missing([name]))
        return ToolCall(self.spec.name, arguments)

    def missing(self, names: Iterable[str]) -> str:
        return f"{' and '.join(self.arguments[name] for name in names)} must be given"

    def schema(self) -> dict[str, Any]:
        names = self.arguments.items()
        parameters = {
            "type": "object",
            "properties": {shown: dict(self.spec.arguments[name]) for name, shown in names},
            "required": [shown for name, shown in names if name not in self.spec.optional],
        }
        described = {"name": self.name, "description": self.spec.description}
        return {"type": "function", "function": {**described, "parameters": parameters}}


class ToolInterface:
    def __init__(self, harness: Harness, specs: tuple[ToolSpec, ...], salt: str) -> None:
        settings = harness.settings.tools
        offered: dict[str, tuple[ToolSpec, str | None]] = {s.name: (s, None) for s in specs}
        for decoy in settings.distractors:
            spec = ToolSpec(decoy.name, decoy.description, decoy.arguments)
            offered[f"distractor {decoy.name}"] = (spec, decoy.reply)

        namer = Namer(settings, salt)
        self.shown: dict[str, ShownTool] = {}
        for key in namer.ordered(list(offered)):
            spec, reply = offered[key]
            name = namer.tool(spec, reply is not None, self.shown)
            self.shown[name] = ShownTool(name, spec, namer.arguments(spec), reply)
        self._real = {tool.spec.name: tool for tool in self.shown.values() if tool.reply is None}
        schemas = json.loads(json.dumps([tool.schema() for tool in self.shown.values()]))
        self._frozen_schemas = marshal.dumps(schemas)

    def schemas(self) -> list[dict[str, Any]]:
        """A new copy of the tools in OpenAI's form."""
        schemas: list[dict[str, Any]] = marshal.loads(self._frozen_schemas)
        return schemas

    def encode(self, tool: str, arguments: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        """The shown name and arguments of a canonical call."""
        if tool not in self._real:
            raise UsageError(f"there is no canonical tool {tool!r}. {suggestion(tool, self._real)}")
        names = self._real[tool].arguments
        for name in arguments:
            if name not in names:
                raise UsageError(f"{tool} has no argument {name!r}. {suggestion(name, names)}")
        return self._real[tool].name, {names[name]: value for name, value in arguments.items()}


tool_interface = lru_cache(maxsize=1024)(ToolInterface)
