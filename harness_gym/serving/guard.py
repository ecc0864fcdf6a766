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
            await self._session(scope, receive, send)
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

    async def _session(self, scope: Event, receive: Receive, send: Send) -> None:
        """Listens while a step runs, so that a client who leaves gives up its place at once."""
        frames: asyncio.Queue[Event] = asyncio.Queue(_FRAMES_AHEAD)
        is_open = True

        async def listen() -> None:
            nonlocal is_open
            while (event := await receive())["type"] != "websocket.disconnect":
                await frames.put(event)
            is_open = False

        async def send_while_open(event: Event) -> None:
            if is_open:
                # The client may have left since we last listened.
                with suppress(OSError):
                    await send(event)

        async def next_message() -> Event:
            nonlocal is_open
            try:
                while _is_unusable(
                    event := await asyncio.wait_for(frames.get(), self._idle_seconds)
                ):
                    await send_while_open({"type": "websocket.send", "text": _NOT_AN_OBJECT})
            except TimeoutError:
                reason = f"idle for {self._idle_seconds:g} s, so the episode was dropped"
                await send_while_open({"type": "websocket.close", "code": 1001, "reason": reason})
                is_open, event = False, {"type": "websocket.disconnect", "code": 1001}
            return event

        session = asyncio.ensure_future(self._app(scope, next_message, send_while_open))
        listener = asyncio.ensure_future(listen())
        try:
            await asyncio.wait([session, listener], return_when=asyncio.FIRST_COMPLETED)
        finally:
            listener.cancel()
            session.cancel()
        with suppress(asyncio.CancelledError):
            await session


def _is_unusable(event: Event) -> bool:
    """OpenEnv would close the connection on any message but a JSON object."""
    if event["type"] != "websocket.receive":
        return False
    try:
        return not isinstance(json.loads(event.get("text") or ""), dict)
    except (ValueError, RecursionError):
        return True


async def _refuse(scope: Event, send: Send, status: int, why: str) -> None:
    kind = "websocket.http" if scope["type"] == "websocket" else "http"
    headers = [(b"content-type", b"application/json")]
    await send({"type": f"{kind}.response.start", "status": status, "headers": headers})
    await send({"type": f"{kind}.response.body", "body": json.dumps({"error": why}).encode()})
