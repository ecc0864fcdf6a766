"""An episode's connection to an MCP server, through the official SDK, version 1 or 2."""

import asyncio
import json
import re
import sys
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from harness_gym.envs.functions.event_loop import started
from harness_gym.envs.functions.tools import Tool, ToolBroken, declared_spec
from harness_space import ToolResult, UsageError

_SECONDS_TO_CLOSE = 10
_CONNECTION_CLOSED = -32000


def is_mcp_server(given: object) -> bool:
    """An address, the parameters of a command, or a server object of the SDK's."""
    if isinstance(given, str):
        return given.startswith(("http://", "https://"))
    return any(kind.__module__.startswith("mcp.") for kind in type(given).__mro__)


def require_sdk() -> None:
    if "mcp" not in sys.modules and find_spec("mcp") is None:
        raise UsageError('an MCP server needs the mcp extra: pip install ".[mcp]"')


class Connection:
    """One task holds it from start to end, since the SDK must be left where it was entered."""

    def __init__(self, server: Any, seconds: float) -> None:
        require_sdk()
        self._closing, self._ended = asyncio.Event(), asyncio.Event()
        self._listed: Future[list[dict[str, Any]]] = Future()
        self._held = started(self._hold(server))
        wait([self._listed, self._held], seconds, return_when="FIRST_COMPLETED")
        if not self._listed.done():
            error = self._held.exception() if self._held.done() else None
            self._held.cancel()
            cause = _innermost(error) if error else f"no answer in {seconds:g} seconds"
            raise ToolBroken(f"the MCP server did not start: {cause}") from error

    def tools(self) -> list[Tool]:
        """Chat APIs allow fewer names than MCP does, so `a.b` is shown as `a_b`."""
        return [
            Tool(
                declared_spec({**each, "name": re.sub(r"[^A-Za-z0-9_-]", "_", each["name"])[:64]}),
                partial(self._call, each["name"]),
            )
            for each in self._listed.result()
        ]

    def close(self) -> None:
        started(self._let_go())
        if wait([self._held], _SECONDS_TO_CLOSE).not_done:
            self._held.cancel()

    async def _let_go(self) -> None:
        self._closing.set()

    async def _hold(self, server: Any) -> None:
        try:
            await self._serve(server)
        finally:
            self._ended.set()

    async def _serve(self, server: Any) -> None:
        async with _session(server) as self._client:
            page = _as_json(await self._client.list_tools())
            tools = page["tools"]
            while cursor := page.get("nextCursor"):
                page = _as_json(await self._client.list_tools(cursor=cursor))
                tools += page["tools"]
            self._listed.set_result(tools)
            await self._closing.wait()

    async def _call(self, name: str, state: Any, arguments: dict[str, Any]) -> ToolResult:
        call = asyncio.ensure_future(self._client.call_tool(name, arguments))
        lost = asyncio.ensure_future(self._ended.wait())
        try:
            await asyncio.wait([call, lost], return_when=asyncio.FIRST_COMPLETED)
            if not call.done():
                raise ToolBroken("the MCP server is gone")
            result = _as_json(call.result())
        except Exception as error:
            if _is_disconnection(error):
                raise ToolBroken(f"the MCP server is gone: {_innermost(error)}") from error
            raise
        finally:
            call.cancel()
            lost.cancel()
        return ToolResult(_text(result), int(bool(result.get("isError"))))


@asynccontextmanager
async def _session(server: Any) -> AsyncIterator[Any]:
    sdk: Any = __import__("mcp")
    if hasattr(sdk, "Client"):
        async with sdk.Client(server) as client:
            yield client
    elif isinstance(server, str | sdk.StdioServerParameters):
        over_http = __import__("mcp.client.streamable_http").client.streamable_http
        connect = over_http.streamable_http_client if isinstance(server, str) else sdk.stdio_client
        async with connect(server) as streams, sdk.ClientSession(*streams[:2]) as session:
            await session.initialize()
            yield session
    else:
        memory = __import__("mcp.shared.memory").shared.memory
        async with memory.create_connected_server_and_client_session(server) as session:
            yield session


def _as_json(message: Any) -> Any:
    """The protocol's own names, which are the same in every version of the SDK."""
    return message.model_dump(mode="json", by_alias=True, exclude_unset=True)


def _text(result: Mapping[str, Any]) -> str:
    parts = [_part(part) for part in result.get("content") or ()]
    if not parts and result.get("structuredContent") is not None:
        return json.dumps(result["structuredContent"], ensure_ascii=False)
    return "\n".join(parts)


def _part(part: Mapping[str, Any]) -> str:
    inner = part.get("resource", part)
    if isinstance(inner.get("text"), str):
        return str(inner["text"])
    return f"[{inner.get('uri') or inner.get('mimeType') or 'content'}: not text, so not shown]"


def _is_disconnection(error: Exception) -> bool:
    """A server may use the same code for an error of its own, so the message counts too."""
    if type(error).__name__ in ("ConnectionClosedError", "SessionNotFoundError"):
        return True
    code = getattr(getattr(error, "error", None), "code", None)
    is_closed = code == _CONNECTION_CLOSED and str(error) == "Connection closed"
    return is_closed or type(error).__module__.startswith("anyio")


def _innermost(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}".removesuffix(": ")
