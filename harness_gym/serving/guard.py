"""Stands in front of OpenEnv's routes: checks the token, and hangs up on idle clients."""

import asyncio
import hmac
import json
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from typing import Any

Event = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]
App = Callable[[Event, Receive, Send], Awaitable[None]]

# OpenEnv's other routes make an env for each request, outside the bound on episodes.
_PAGES = ("/health", "/metadata", "/schema", "/tasks", "/openapi.json")
PATHS = (*_PAGES, "/ws", "/mcp")
_FRAMES_AHEAD = 4
_NOT_AN_OBJECT = json.dumps(
    {
        "type": "error",
        "data": {"message": "send one JSON object in a text frame", "code": "INVALID_JSON"},
    }
)
_ROUTES = f"episodes are played over the WebSocket at /ws; the pages are {', '.join(_PAGES)}"


class Guard:
    """ASGI middleware. Idle time counts only while the server waits for the client."""

    def __init__(self, app: App, token: str | None, idle_seconds: float) -> None:
        self._app, self._idle_seconds = app, idle_seconds
        self._authorization = None if token is None else f"Bearer {token}".encode()

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif refusal := self._refusal(scope):
            await _refuse(scope, send, *refusal)
        elif scope["type"] == "websocket":
            await _Connection(receive, send, self._idle_seconds).serve(self._app, scope)
        else:
            await self._app(scope, receive, send)

    def _refusal(self, scope: Event) -> tuple[int, str] | None:
        headers = dict(scope["headers"])
        # Any page in the user's browser can open a WebSocket to loopback, and says so here.
        if self._authorization is None and b"origin" in headers:
            return 403, "without a token, requests with an Origin header are refused"
        given = headers.get(b"authorization", b"")
        is_let_in = self._authorization is None or hmac.compare_digest(given, self._authorization)
        if not is_let_in and scope["path"] != "/health":
            return 401, "send the header `Authorization: Bearer <token>`"
        if scope["type"] == "websocket":
            return None if scope["path"] == "/ws" else (404, _ROUTES)
        served = _PAGES if scope["method"] == "GET" else ("/mcp",) * (scope["method"] == "POST")
        return None if scope["path"] in served else (404, _ROUTES)


class _Connection:
    """Listens while a step runs, so that a client who leaves gives up its place at once."""

    def __init__(self, receive: Receive, send: Send, idle_seconds: float) -> None:
        self._receive, self._send, self._idle_seconds = receive, send, idle_seconds
        self._frames: asyncio.Queue[Event] = asyncio.Queue(_FRAMES_AHEAD)
        self._is_open, self._owes_answer = True, False

    async def serve(self, app: App, scope: Event) -> None:
        session = asyncio.ensure_future(app(scope, self._next_message, self._send_while_open))
        listener = asyncio.ensure_future(self._listen(session))
        try:
            await session
        except asyncio.CancelledError:
            if self._is_open:
                raise
        finally:
            listener.cancel()

    async def _listen(self, session: "asyncio.Future[None]") -> None:
        while (event := await self._receive())["type"] != "websocket.disconnect":
            await self._frames.put(event)
        self._is_open = False
        if self._owes_answer:
            # At any other time, this could interrupt the closing of its env.
            session.cancel()
        else:
            await self._frames.put(event)

    async def _next_message(self) -> Event:
        while self._is_open:
            try:
                event = await asyncio.wait_for(self._frames.get(), self._idle_seconds)
            except TimeoutError:
                reason = f"idle for {self._idle_seconds:g} s, so the episode was dropped"
                await self._send_while_open(
                    {"type": "websocket.close", "code": 1001, "reason": reason}
                )
                self._is_open = False
            else:
                if event["type"] != "websocket.receive":
                    return event
                if (message := _object_in(event)) is not None:
                    self._owes_answer = message.get("type") != "close"
                    return event
                # OpenEnv would close the connection.
                await self._send_while_open({"type": "websocket.send", "text": _NOT_AN_OBJECT})
        return {"type": "websocket.disconnect", "code": 1001}

    async def _send_while_open(self, event: Event) -> None:
        self._owes_answer = False
        if self._is_open:
            # The client may have left since we last listened.
            with suppress(OSError):
                await self._send(event)


def _object_in(frame: Event) -> dict[str, Any] | None:
    try:
        message = json.loads(frame.get("text") or "")
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) else None


async def _refuse(scope: Event, send: Send, status: int, why: str) -> None:
    kind = "websocket.http" if scope["type"] == "websocket" else "http"
    headers = [(b"content-type", b"application/json")]
    await send({"type": f"{kind}.response.start", "status": status, "headers": headers})
    await send({"type": f"{kind}.response.body", "body": json.dumps({"error": why}).encode()})
