"""An episode's connection to an MCP server, through the official SDK, version 1 or 2."""

import asyncio
import json
import re
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import count, pairwise
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from harness_gym.envs.core import failures
from harness_gym.envs.core.failures import Outage
from harness_gym.envs.core.limits import Limits
from harness_gym.envs.functions.event_loop import Owner, shared_loop
from harness_gym.envs.functions.time_limits import TimedOut
from harness_gym.envs.functions.tools import Refused, Tool, declared_spec
from harness_space import ToolResult, UsageError

_SECONDS_TO_CLOSE = 10
_CONNECTION_CLOSED = -32000
_STOPPED = "Error: the tool's server stopped, and has lost whatever it held in memory."
_URL = re.compile(r"https?://[^\s'\"]+")
_SECRET_NAME = re.compile(r"key|token|secret|passw|_pass|_pat$|auth|credential", re.IGNORECASE)
_SHORTEST_SECRET = 6


def is_mcp_server(given: object) -> bool:
    """An address, the parameters of a command, or a server object of the SDK's."""
    if isinstance(given, str):
        return given.startswith(("http://", "https://"))
    return any(kind.__module__.startswith("mcp.") for kind in type(given).__mro__)


def require_sdk() -> None:
    if "mcp" not in sys.modules and find_spec("mcp") is None:
        raise UsageError('an MCP server needs the mcp extra: pip install ".[mcp]"')


class Server:
    """One episode's use of a server. If a call brings it down, the next starts it again."""

    def __init__(self, given: Any, limits: Limits) -> None:
        require_sdk()
        self._given, self._limits = given, limits
        secrets = {each for each in _secrets_in(given) if len(each) >= _SHORTEST_SECRET}
        self._secrets = sorted(secrets, key=len, reverse=True)
        self._last_call_was_lost = False
        self._connection = self._connect()

    def tools(self) -> list[Tool]:
        listed = {each["name"]: each for each in self._connection.listed.result()}
        return [
            Tool(declared_spec({**listed[name], "name": shown}), partial(self._call, name), True)
            for name, shown in _shown_names(list(listed)).items()
        ]

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> "_Connection":
        connection = _Connection(self._given, self._limits.command_seconds)
        held, seconds = connection.held, self._limits.checker_seconds
        if connection.opens_within(seconds):
            return connection
        error = held.exception() if held.done() else None
        held.cancel()
        cause = _innermost(error) if error else f"no answer in {seconds:g} seconds"
        cause = self._hidden(_URL.sub("its address", connection.outage or cause))
        raise Outage(f"the MCP server did not start: {cause}")

    def _call(self, name: str, state: Any, arguments: dict[str, Any]) -> ToolResult:
        """A server that is gone after a call got no answer may have been stopped by that call."""
        try:
            result = self._answer(name, arguments)
        except Outage:
            if not self._last_call_was_lost:
                raise
            raise Refused(_STOPPED) from None
        self._last_call_was_lost = False
        return ToolResult(self._hidden(_text(result)), int(bool(result.get("isError"))))

    def _answer(self, name: str, arguments: dict[str, Any]) -> Any:
        if self._connection.is_lost or self._connection.loop.is_lost:
            self._connection.close()
            self._connection = self._connect()
        connection = self._connection
        try:
            return connection.call(name, arguments)
        except Outage:
            raise
        except Exception as error:
            problem = error
        # Raised outside the handler, so that no traceback holds the SDK's words, with the address.
        if connection.outage:
            raise Outage(f"the MCP server is gone: {connection.outage}")
        is_late = isinstance(problem, TimedOut)
        self._last_call_was_lost |= is_late or connection.is_lost
        if is_late:
            raise problem
        said = self._hidden(_URL.sub("[an address]", _innermost(problem)))
        raise Refused(_STOPPED if connection.is_lost else f"Error: {said}")

    def _hidden(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text


class _Connection:
    """One task holds it from start to end, since the SDK must be left where it was entered.

    `outage` says why the last request over HTTP did not reach the server's tools.
    """

    def __init__(self, server: Any, seconds: float) -> None:
        self.is_lost, self.outage = False, ""
        self._closing, self._ended = asyncio.Event(), asyncio.Event()
        self.listed: Future[list[dict[str, Any]]] = Future()
        # A server object is the user's code. Any other is kept off the loop that this may block.
        is_elsewhere = isinstance(server, str | import_module("mcp").StdioServerParameters)
        self.loop = shared_loop("MCP clients") if is_elsewhere else shared_loop()
        self._owner = Owner(seconds)
        self.held = self.loop.start(self._hold(server), self._owner)

    def opens_within(self, seconds: float) -> bool:
        settled: Future[None] = Future()
        for each in (self.listed, self.held):
            each.add_done_callback(lambda _: None if settled.done() else settled.set_result(None))
        with suppress(TimedOut):
            self.loop.result(settled, self._owner, seconds)
        return self.listed.done()

    def call(self, name: str, arguments: dict[str, Any]) -> Any:
        future = self.loop.start(self._call(name, arguments), self._owner)
        try:
            return self.loop.result(future, self._owner, self._owner.seconds)
        finally:
            future.cancel()

    async def _call(self, name: str, arguments: dict[str, Any]) -> Any:
        call = asyncio.ensure_future(self._client.call_tool(name, arguments))
        lost = asyncio.ensure_future(self._ended.wait())
        try:
            await asyncio.wait([call, lost], return_when=asyncio.FIRST_COMPLETED)
            return _as_json(call.result())
        except Exception as error:
            self.is_lost = not call.done() or _is_disconnection(error)
            raise
        finally:
            call.cancel()
            lost.cancel()

    def close(self) -> None:
        self.loop.start(self._let_go(), self._owner)
        if wait([self.held], _SECONDS_TO_CLOSE).not_done:
            self.held.cancel()

    async def _let_go(self) -> None:
        self._closing.set()

    async def _hold(self, server: Any) -> None:
        try:
            async with self._session(server) as self._client:
                self.listed.set_result(await self._list_tools())
                await self._closing.wait()
        finally:
            self._ended.set()

    async def _list_tools(self) -> list[dict[str, Any]]:
        """An empty cursor is a cursor, though some servers end with one, and then refuse it."""
        page, seen = _as_json(await self._client.list_tools()), {None}
        tools: list[dict[str, Any]] = page["tools"]
        while (cursor := page.get("nextCursor")) not in seen:
            seen.add(cursor)
            with suppress(Exception) if cursor == "" else nullcontext():
                page = _as_json(await self._client.list_tools(cursor=cursor))
                tools += page["tools"]
        return tools

    @asynccontextmanager
    async def _session(self, server: Any) -> AsyncIterator[Any]:
        sdk: Any = import_module("mcp")
        async with AsyncExitStack() as stack:
            enter, transport = stack.enter_async_context, None
            if isinstance(server, str):
                over_http: Any = import_module("mcp.client.streamable_http")
                client = await enter(over_http.create_mcp_http_client())
                client.send = partial(self._send, client.send)
                transport = over_http.streamable_http_client(server, http_client=client)
            elif isinstance(server, sdk.StdioServerParameters):
                transport = sdk.stdio_client(server)
            if hasattr(sdk, "Client"):
                yield await enter(sdk.Client(transport or server))
            elif transport:
                session = await enter(sdk.ClientSession(*(await enter(transport))[:2]))
                await session.initialize()
                yield session
            else:
                memory: Any = import_module("mcp.shared.memory")
                yield await enter(memory.create_connected_server_and_client_session(server))

    async def _send(self, send: Any, request: Any, **options: Any) -> Any:
        """Tries again beneath the SDK, which hides a status, or ends the session at the first."""
        if request.method != "POST":
            return await send(request, **options)
        for seconds in (*failures.RETRY_SECONDS, None):
            self.outage = ""
            try:
                response = await send(request, **options)
            except Exception as error:
                # Any later error, such as a dropped connection, may be the call's own doing.
                if not type(error).__name__.startswith("Connect"):
                    raise
                self.outage = type(error).__name__
                if seconds is None:
                    raise
            else:
                if response.status_code in failures.OUTAGE_STATUSES:
                    self.outage = f"it answered with HTTP {response.status_code}"
                if not self.outage or seconds is None:
                    return response
                await response.aclose()
            await asyncio.sleep(seconds)


def _secrets_in(server: Any) -> Iterator[str]:
    """What its address, its arguments and its environment hold that looks like a credential."""
    named: list[tuple[str, str]] = []
    texts = [server] if isinstance(server, str) else []
    if isinstance(server, import_module("mcp").StdioServerParameters):
        named += (server.env or {}).items()
        texts = [*server.args, *(value for _, value in named)]
        words = [part for word in server.args for part in word.split("=", 1)]
        named += (pair for pair in pairwise(words) if pair[0].startswith("-"))
    for text in texts:
        with suppress(ValueError):
            url = urlsplit(text)
            yield from (url.password or "", unquote(url.password or ""))
            named += parse_qsl(url.query)
    yield from (value for name, value in named if _SECRET_NAME.search(name))


def _as_json(message: Any) -> Any:
    """The protocol's own names, which are the same in every version of the SDK."""
    return message.model_dump(mode="json", by_alias=True, exclude_unset=True)


def _text(result: Mapping[str, Any]) -> str:
    parts = [_part(part) for part in result.get("content") or ()]
    data = result.get("structuredContent")
    if data is not None and not _repeats(data, parts):
        parts.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(parts)


def _repeats(data: Any, parts: list[str]) -> bool:
    """The SDK puts what is no object under `result`, and gives each item of a list its own part."""
    parsed = list(map(_parsed, parts))
    inner = data.get("result", data) if isinstance(data, dict) and len(data) == 1 else data
    return bool(parts) and (data in parsed or inner in (*parts, *parsed, parts, parsed))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _shown_names(names: list[str]) -> dict[str, str]:
    """Chat APIs allow fewer names than MCP does, so `a.b` is shown as `a_b`, or else `a_b_2`."""
    shown = {name: re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] for name in names}
    taken = {name for name in names if shown[name] == name}
    for name, plain in shown.items():
        if plain != name:
            numbered = (f"{plain[:60]}_{number}" for number in count(2))
            shown[name] = next(n for n in numbered if n not in taken) if plain in taken else plain
            taken.add(shown[name])
    return shown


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
