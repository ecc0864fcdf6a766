"""A space's own tools, laid over a world's: which they replace, and how calls cross over."""

import shlex
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from harness_space.calls import ToolCall, ToolResult, ToolSpec, sole_text_argument
from harness_space.errors import UsageError
from harness_space.templates import TemplateFailure, render_call
from harness_space.tools.arguments import BadArgument
from harness_space.tools.patch_command import patch_command, run_patch_command
from harness_space.tools.patch_tool import Call, Writes, run_patch

if TYPE_CHECKING:
    from harness_space.config.settings import Facade, ToolSettings

_OPERATORS = frozenset(["|", "||", "&&", "&", ";", ">", ">>", "<", "2>&1"])


class Facades:
    """They apply together or not at all. `misfit` says why not, if the world has other tools."""

    def __init__(self, settings: "ToolSettings", specs: tuple[ToolSpec, ...]) -> None:
        self._settings = settings
        self._specs = {spec.name: spec for spec in specs}
        self.misfit = next(filter(None, map(self._misfit, settings.facades)), "")
        self.active = () if self.misfit else settings.facades
        self.replaced = {facade.calls for facade in self.active}
        self.replaced.update(tool for facade in self.active for tool in facade.commands.values())
        self.replaced.update(settings.translations if self.active else ())

    def spec(self, facade: "Facade") -> ToolSpec:
        arguments = {}
        for name, argument in facade.arguments.items():
            schema: Mapping[str, Any] = {"type": "string"}
            if facade.calls:
                schema = self._specs[facade.calls].arguments[facade.passed[name]]
            described = {"description": argument.description} if argument.description else {}
            arguments[name] = {**schema, **described}
        optional = tuple(name for name, argument in facade.arguments.items() if argument.optional)
        return ToolSpec(facade.name, facade.description, arguments, optional)

    def inward(self, facade: "Facade", arguments: Mapping[str, Any]) -> ToolCall:
        """The canonical call behind a facade's. Raises `BadArgument`."""
        if facade.commands and (call := self._command(facade, str(*arguments.values()))):
            return call
        passed = facade.passed
        given = {passed[name]: value for name, value in arguments.items()}
        return ToolCall(facade.calls or facade.name, {**facade.fixed, **given})

    def patch_in(
        self, facade: "Facade", call: ToolCall
    ) -> Callable[[Call], tuple[ToolResult, Writes]] | None:
        """If a facade's call is a patch, what carries it out, given the way to call the world."""
        if facade.patch is not None:
            return partial(run_patch, "".join(call.arguments.values()), facade.patch)
        for patcher in self.active:
            if patcher.patch and patcher.patch.shell == facade.name and call.tool == facade.calls:
                (argument,) = facade.passed.values()
                if command := patch_command(patcher.name, call.arguments[argument]):
                    return partial(run_patch_command, command, patcher.patch, call, argument)
        return None

    def outward(self, tool: str, arguments: Mapping[str, Any]) -> ToolCall:
        """The call of a facade that does the work of a canonical call."""
        arguments = {name: value for name, value in arguments.items() if value is not None}
        for facade in self.active:
            own = {passed: name for name, passed in facade.passed.items()}
            rest = {name: value for name, value in arguments.items() if name not in facade.fixed}
            if facade.calls == tool and _has(arguments, facade.fixed) and rest.keys() <= own.keys():
                return ToolCall(facade.name, {own[name]: value for name, value in rest.items()})
            for word, target in facade.commands.items():
                if target == tool and len(arguments) == 1:
                    line = f"{word} {shlex.quote(str(*arguments.values()))}"
                    return ToolCall(facade.name, dict.fromkeys(facade.arguments, line))
        for translation in self._settings.translations.get(tool, ()):
            if _has(arguments, translation.when):
                try:
                    return render_call(translation, **arguments)
                except TemplateFailure as failure:
                    raise UsageError(f"this call of {tool} has no translation: {failure}") from None
        raise UsageError(f"this harness has no way to make that call of {tool}")

    def _command(self, facade: "Facade", line: str) -> ToolCall | None:
        word = next(iter(line.split(maxsplit=1)), "")
        if word not in facade.commands:
            return None
        try:
            words = shlex.split(line)[1:]
        except ValueError:
            raise BadArgument(f"a quote after {word} is not closed") from None
        if len(words) > 1 and ("\n" in line.strip() or _OPERATORS.intersection(words)):
            raise BadArgument(f"{word} must be the whole command, with no pipe or redirection")
        spec = self._specs[facade.commands[word]]
        return ToolCall(spec.name, {sole_text_argument(spec): " ".join(words)})

    def _takes_one_text(self, name: str) -> bool:
        return any(
            facade.name == name
            and facade.calls in self._specs
            and [*facade.passed.values()] == [sole_text_argument(self._specs[facade.calls])]
            for facade in self._settings.facades
        )

    def _misfit(self, facade: "Facade") -> str:
        uses: list[tuple[str, list[str], list[str]]] = []
        if facade.calls:
            passed = facade.passed
            always = [passed[name] for name, each in facade.arguments.items() if not each.optional]
            uses.append((facade.calls, [*passed.values(), *facade.fixed], [*always, *facade.fixed]))
        if facade.patch:
            calls = (facade.patch.read, facade.patch.write, facade.patch.delete, facade.patch.move)
            uses += [(c.tool, list(c.arguments), list(c.arguments)) for c in filter(None, calls)]
            if (shell := facade.patch.shell) and not self._takes_one_text(shell):
                return f"{facade.name} needs a facade {shell} that passes on one text"
        for tool, given, always in uses:
            if problem := call_misfit(self._specs, tool, given, always):
                return f"{facade.name} {problem}"
        for tool in facade.commands.values():
            if tool not in self._specs or not sole_text_argument(self._specs[tool]):
                return f"{facade.name} needs a tool {tool} that takes one text"
        return ""


def call_misfit(
    specs: Mapping[str, ToolSpec], tool: str, given: list[str], always: list[str]
) -> str:
    """Why the world cannot take a call that may have the arguments `given`; or nothing."""
    if tool not in specs:
        return f"calls {tool}, and the tools are {', '.join(specs) or 'none'}"
    spec = specs[tool]
    for name in given:
        if name not in spec.arguments:
            return f"passes {name} to {tool}, which takes {', '.join(spec.arguments)}"
    for name in spec.arguments:
        if name not in always and name not in spec.optional:
            return f"does not always pass {name}, which {tool} needs"
    return ""


def _has(arguments: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    return all(arguments.get(name) == value for name, value in wanted.items())
