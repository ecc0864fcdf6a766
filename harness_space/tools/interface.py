"""The tool interface: shows canonical tools under a harness's names, and decodes calls back."""

import json
import marshal
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from harness_space.calls import ToolSpec
from harness_space.errors import UsageError, suggestion
from harness_space.parsing.protocols import PROTOCOLS
from harness_space.space import Harness
from harness_space.tools.descriptions import reword
from harness_space.tools.facades import Facades
from harness_space.tools.mentions import DEFAULT_NOTE, Mentions
from harness_space.tools.naming import Namer
from harness_space.tools.shown import ShownTool


class ToolInterface:
    """`names` maps the name of each tool in the world or in the space to the name shown.

    `renamed` does so for those of the world's tools whose name changes. If a world changes its
    tools, the last interface's `names_so_far` are given as `earlier`, so that no name moves.
    With `is_fair`, the family's text follows the renaming even if the space has no `mentions`,
    and the arguments that are `named` in a prompt keep their words. `spellings` pair each other
    way in which that text writes a tool's name with the name itself.
    """

    def __init__(
        self,
        harness: Harness,
        specs: tuple[ToolSpec, ...],
        salt: str,
        earlier: tuple[tuple[str, str], ...] = (),
        is_fair: bool = False,
        named: frozenset[str] = frozenset(),
        spellings: tuple[tuple[str, str], ...] = (),
    ) -> None:
        settings = harness.settings
        self.facades = Facades(settings.tools, specs)
        self.specs = {spec.name: spec for spec in specs}
        self._withheld = settings.tools.withheld
        offered = self._offered(harness)
        namer = Namer(settings.tools, salt, harness.seed, is_fair, named)
        distractors = (key for key, tool in offered.items() if tool.reply is not None)
        names = namer.tools(
            {key: tool.spec for key, tool in offered.items()}, distractors, dict(earlier)
        )
        self.names_so_far = tuple((dict(earlier) | names).items())
        places = {key: place for place, key in enumerate(offered)}
        self.shown: dict[str, ShownTool] = {}
        self._by_key: dict[str, ShownTool] = {}
        for key, name in names.items():
            tool = offered[key]
            arguments = namer.arguments(tool.spec)
            tool = replace(tool, name=name, arguments=arguments, position=places[key])
            self.shown[name] = self._by_key[key] = tool
        self.renamed = {key: names[key] for key in self.specs if names.get(key, key) != key}
        note = settings.tools.mentions or (DEFAULT_NOTE if is_fair and self.renamed else "")
        others = {word: self.renamed[own] for word, own in spellings if own in self.renamed}
        self.mentions = Mentions(self.renamed | others, note)
        self.names = {offered[key].name: self._by_key[key].name for key in offered}
        self.protocol = PROTOCOLS[settings.protocol.form](settings.protocol, self.shown)
        self._described = json.loads(json.dumps([tool.schema() for tool in self.shown.values()]))
        if settings.tools.reword or settings.tools.description or note:
            for function in self.described():
                reword(function, settings.tools, self.mentions, harness.seed)
        self._frozen_schemas = marshal.dumps(self._described if self.protocol.is_native else [])

    def schemas(self) -> list[dict[str, Any]]:
        """A new copy of the tools in OpenAI's form; none, if calls are written as text."""
        schemas: list[dict[str, Any]] = marshal.loads(self._frozen_schemas)
        return schemas

    def described(self) -> list[dict[str, Any]]:
        """Each tool's `name`, `description` and `parameters`, for templates to read."""
        return [schema["function"] for schema in self._described]

    def encode(self, tool: str, arguments: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        """The shown name and arguments of a canonical call, or of a call of a workflow's tool."""
        shown = self._by_key.get(tool if tool in self.specs else f"workflow {tool}")
        spec = shown.spec if shown else self.specs.get(tool)
        if spec is None:
            raise UsageError(f"there is no canonical tool {tool!r}. {suggestion(tool, self.specs)}")
        for name in arguments:
            if name not in spec.arguments:
                hint = suggestion(name, spec.arguments)
                raise UsageError(f"{tool} has no argument {name!r}. {hint}")
        if shown is None and tool in self._withheld:
            return tool, dict(arguments)
        if shown is None:
            call = self.facades.outward(tool, arguments)
            shown, arguments = self._by_key[f"facade {call.tool}"], call.arguments
        return shown.name, {shown.arguments[name]: value for name, value in arguments.items()}

    def _offered(self, harness: Harness) -> dict[str, ShownTool]:
        """Each tool under its own name, by a key that no two kinds of tool can share."""
        offered = {
            f"facade {facade.name}": ShownTool(
                facade.name, self.facades.spec(facade), facade=facade
            )
            for facade in self.facades.active
        }
        for name, spec in self.specs.items():
            if name not in self.facades.replaced and name not in self._withheld:
                offered[name] = ShownTool(name, spec)
        for decoy in harness.settings.tools.distractors:
            offered[f"distractor {decoy.name}"] = ShownTool(
                decoy.name, decoy.spec, reply=decoy.reply
            )
        for name, own in harness.settings.workflow.tools.items():
            spec = ToolSpec(name, own.description, own.arguments)
            offered[f"workflow {name}"] = ShownTool(name, spec, workflow=own)
        return offered


tool_interface = lru_cache(maxsize=1024)(ToolInterface)
