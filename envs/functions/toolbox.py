"""Turns `register_tasks`' list of tools, of any kinds, into one episode's tools."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any

from harness_gym.envs.core.limits import Limits
from harness_gym.envs.functions.mcp_server import Server, is_mcp_server, require_sdk
from harness_gym.envs.functions.signatures import function_tool
from harness_gym.envs.functions.tasks import Task
from harness_gym.envs.functions.tools import Tool, handled_tool, parameters_of, schema_tool
from harness_space import UsageError

Tools = Iterable[Any] | Callable[[Task, Any], Any]


class Toolbox:
    """`tools` is a list, which is checked at once, or a function that gives one for an episode."""

    def __init__(self, tools: Tools, handler: Callable[..., Any] | None) -> None:
        self.handler = handler
        self.chooser: Callable[[Task, Any], Any] | None = None
        self.given: list[Any] = []
        if not callable(tools):
            self.given = _listed(tools)
        elif list(parameters_of(tools))[:1] == ["task"]:
            self.chooser = tools
        else:
            raise UsageError("tools must be a list, or a function of (task, state) that gives one")
        self._prepared: list[Any] | None = self._prepare(self.given)
        _by_name(each for each in self._prepared if isinstance(each, Tool))

    def __getstate__(self) -> dict[str, Any]:
        """Another process makes its own schemas, which are cheaper to make than to pickle."""
        return {**vars(self), "_prepared": None}

    def open(self, chosen: Any, cleanup: ExitStack, limits: Limits) -> dict[str, Tool]:
        """`chosen` is what `chooser` gave. `cleanup` closes the connections to MCP servers."""
        if self._prepared is None:
            self._prepared = self._prepare(self.given)
        prepared = self._prepared
        if self.chooser is not None:
            prepared = self._prepare(_listed(chosen))
        tools: list[Tool] = []
        for each in prepared:
            if isinstance(each, Tool):
                tools.append(each)
            else:
                server = Server(each, limits)
                cleanup.callback(server.close)
                tools += server.tools()
        return _by_name(tools)

    def _prepare(self, given: list[Any]) -> list[Any]:
        return [self._tool_or_server(each) for each in given]

    def _tool_or_server(self, given: Any) -> Any:
        match given:
            case (Mapping() as schema, function) if callable(function):
                return schema_tool(schema, function)
            case Mapping():
                return handled_tool(given, self.handler)
            case _ if is_mcp_server(given):
                require_sdk()
                return given
            case _ if callable(given) and not isinstance(given, type):
                return function_tool(given)
        raise UsageError(
            "a tool must be a function, a schema, a pair (schema, function) or an MCP server, "
            f"not {given!r:.200}"
        )


def _listed(tools: Any) -> list[Any]:
    if is_mcp_server(tools):
        return [tools]
    if isinstance(tools, str | Mapping) or not isinstance(tools, Iterable):
        raise UsageError(f"tools must be a list, not {type(tools).__name__}")
    return list(tools)


def _by_name(tools: Iterable[Tool]) -> dict[str, Tool]:
    named: dict[str, Tool] = {}
    for tool in tools:
        if tool.spec.name in named:
            raise UsageError(f"two tools are called {tool.spec.name}")
        named[tool.spec.name] = tool
    return named
