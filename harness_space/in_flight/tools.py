"""An agent's own tools under a harness's names, and its model's calls under the agent's."""

import json
import marshal
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from harness_space.calls import ToolSpec
from harness_space.parsing.call_blocks import Request
from harness_space.space import Harness
from harness_space.steps import CallLog
from harness_space.templates import render
from harness_space.tools.descriptions import with_descriptions
from harness_space.tools.interface import tool_interface
from harness_space.tools.mentions import mentions_in
from harness_space.tools.shown import ShownTool
from harness_space.tools.styles import words_of

Schema = dict[str, Any]

# Any other keyword, such as `anyOf`, may name an argument too.
_PLAIN_KEYWORDS = {"type", "properties", "required", "additionalProperties", "title"}
_PLAIN_KEYWORDS |= {"description", "$schema", "$defs", "definitions"}
_POINTS_AT_ARGUMENTS = re.compile(r'"\$ref": "#(/?"|/properties)')


class Toolset:
    """One list of tools as the model sees it. All else in a schema stays as the agent wrote it."""

    def __init__(
        self,
        harness: Harness,
        tools: list[Schema],
        salt: str,
        earlier: tuple[tuple[str, str], ...],
        prompt: str,
    ) -> None:
        settings = harness.settings.tools
        loses_words = bool({settings.naming, settings.argument_naming} & {"alias", "opaque"})
        own = {tool["function"]["name"]: tool for tool in tools}
        specs = tuple(_spec(json.dumps(tool["function"]), loses_words) for tool in own.values())
        arguments = {name for spec in specs for name in spec.arguments}
        named = frozenset(found[0] for found in mentions_in(prompt, sorted(arguments)))
        spellings = _spellings(own, [prompt, *(spec.description for spec in specs)])
        self.interface = tool_interface(harness, specs, salt, earlier, True, named, spellings)
        self.shown: dict[str, ShownTool] = {}
        self.schemas: list[Schema] = []
        for tool, schema in zip(
            self.interface.shown.values(), self.interface.schemas(), strict=True
        ):
            if tool.reply is None:
                schema = _laid_over(own[tool.spec.name], tool, schema["function"])
            # A request without tools wants text, and a distractor must not pass for a real tool.
            elif not own or tool.spec.name in own:
                continue
            self.shown[tool.name] = tool
            self.schemas.append(schema)


class Tools:
    """Every tool that an episode has shown. One that comes late moves no other's name."""

    def __init__(self, harness: Harness, salt: str) -> None:
        self._harness, self._salt = harness, salt
        self._toolsets: dict[bytes, Toolset] = {}
        self._names_so_far: tuple[tuple[str, str], ...] = ()
        self._by_shown_name: dict[str, ShownTool] = {}
        self._by_own_name: dict[str, ShownTool] = {}
        self._hidden = set(map(_letters, harness.settings.tools.withheld))
        self._notes: dict[str, str] = {}

    def toolset(self, tools: list[Schema], prompt: str, old_texts: Iterable[str]) -> Toolset:
        """`old_texts` have been shown already, and cannot follow a late tool's renaming."""
        key = marshal.dumps(tools, 2)
        if key not in self._toolsets:
            toolset = Toolset(self._harness, tools, self._salt, self._names_so_far, prompt)
            self._toolsets[key] = toolset
            self._names_so_far = toolset.interface.names_so_far
            self._learn(toolset, "\n".join(old_texts))
        return self._toolsets[key]

    def _learn(self, toolset: Toolset, old_text: str) -> None:
        for tool, schema in zip(toolset.shown.values(), toolset.schemas, strict=True):
            self._by_shown_name[tool.name], own = tool, tool.spec.name
            if tool.reply is not None:
                continue
            if own not in self._by_own_name and tool.name != own:
                self._hidden |= {_letters(own), _letters(_bare(own))}
                if mentions_in(old_text, [own]):
                    self._notes[own] = toolset.interface.mentions.note_on(f"`{own}`")
            self._by_own_name[own] = tool
            if own in self._notes:
                schema["function"]["description"] += self._notes[own]

    def encode(
        self, toolset: Toolset, name: str, arguments: Mapping[str, Any]
    ) -> tuple[str, dict[str, Any]]:
        """A call in the agent's names, as the model would make it."""
        if (tool := self._by_own_name.get(name)) is None:
            return name, dict(arguments)
        shown = toolset.shown.get(tool.name, tool).arguments
        return tool.name, {shown.get(own, own): value for own, value in arguments.items()}

    def decode(self, toolset: Toolset, request: Request) -> CallLog:
        """The log has `output` if we answer the call, which is only where the harness is the cause.

        Any other mistake goes on to the agent, to meet the same fate as under the base harness.
        """
        errors = self._harness.settings.errors
        tool = toolset.shown.get(request.name) or self._by_shown_name.get(request.name)
        if tool is None:
            # Some agents mend a name's case, so that would be a way round the renaming.
            is_hidden = _letters(request.name) in self._hidden
            text = render(errors.unknown_tool, tools=list(toolset.shown)) if is_hidden else ""
            return CallLog("unknown_tool", text)
        if tool.reply is not None:
            return CallLog("distractor", tool.reply, exit_code=0)
        if request.problem:
            return CallLog("format_error", "", tool.spec.name)
        own = {shown: name for name, shown in tool.arguments.items()}
        if any(name in tool.arguments and name not in own for name in request.arguments):
            problem = "an argument is not one that this tool takes"
            text = render(errors.bad_arguments, tool=tool.name, problem=problem, arguments=[*own])
            return CallLog("bad_arguments", text, tool.spec.name)
        arguments = {own.get(name, name): value for name, value in request.arguments.items()}
        return CallLog("ok", "", tool.spec.name, arguments, 0)


def _letters(name: str) -> str:
    return "".join(words_of(name)) or name


def _bare(name: str) -> str:
    """Without its namespace."""
    return name.rpartition("__")[2] or name


def _spellings(names: Collection[str], texts: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Prompts write `WebFetch` for `webfetch`, and `spawn_agent` for `agents__spawn_agent`."""
    counts = Counter(_bare(name).lower() for name in names)
    meant = {bare: name for name in names if counts[bare := _bare(name).lower()] == 1}
    found = {word for text in texts for word in _words(text) if word.lower() in meant}
    return tuple((word, meant[word.lower()]) for word in sorted(found) if word not in names)


@lru_cache(maxsize=128)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\w-]+", text))


@lru_cache(maxsize=1024)
def _spec(written: str, loses_words: bool) -> ToolSpec:
    """It has no arguments if they cannot be renamed without changing what the schema means."""
    function = json.loads(written)
    parameters = function.get("parameters")
    arguments = parameters.get("properties") if isinstance(parameters, dict) else None
    is_plain = (
        isinstance(arguments, dict)
        and parameters.keys() <= _PLAIN_KEYWORDS
        and isinstance(parameters.get("required", []), list)
        and all(isinstance(own, dict) and "$defs" not in own for own in arguments.values())
        and not _POINTS_AT_ARGUMENTS.search(written)
    )
    whole = arguments if arguments and is_plain else {}
    optional = tuple(name for name in whole if name not in parameters.get("required", ()))
    spec = ToolSpec(function["name"], str(function.get("description") or ""), whole, optional)
    return with_descriptions(spec) if loses_words else spec


def _laid_over(own: Schema, tool: ShownTool, shown: Schema) -> Schema:
    function = own["function"] | {"name": tool.name}
    if shown["description"] or tool.name != tool.spec.name:
        function["description"] = shown["description"]
    if isinstance(function.get("parameters"), dict):
        parameters = function["parameters"] = dict(function["parameters"])
        # Frameworks make titles from the names, which would give those away.
        if tool.name != tool.spec.name:
            parameters.pop("title", None)
        if tool.arguments:
            parameters["properties"] = shown["parameters"]["properties"]
        for name, renamed in tool.arguments.items():
            if renamed != name:
                parameters["properties"][renamed].pop("title", None)
        if tool.arguments and "required" in parameters:
            parameters["required"] = [tool.arguments.get(n, n) for n in parameters["required"]]
    return own | {"function": function}
