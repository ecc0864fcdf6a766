"""Stands in front of OpenEnv's routes: checks the token, and hangs up on idle clients."""

import asyncio
import hmac
import json
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

Event = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]
App = Callable[[Event, Receive, Send], Awaitable[None]]

# OpenEnv's other routes make an env for each request, outside the bound on episodes.
_PAGES = ("/health", "/metadata", "/schema", "/tasks")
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
        return None if scope["method"] == "GET" and scope["path"] in _PAGES else (404, _ROUTES)

    async def _session(self, scope: Event, receive: Receive, send: Send) -> None:
        has_hung_up = False

        async def receive_or_hang_up() -> Event:
            nonlocal has_hung_up
            try:
                return await asyncio.wait_for(receive(), self._idle_seconds)
            except TimeoutError:
                has_hung_up = True
                reason = f"idle for {self._idle_seconds:g} s, so the episode was dropped"
                await send({"type": "websocket.close", "code": 1001, "reason": reason})
                return {"type": "websocket.disconnect", "code": 1001}

        async def send_while_open(event: Event) -> None:
            if not has_hung_up:
                await send(event)

        await self._app(scope, receive_or_hang_up, send_while_open)


async def _refuse(scope: Event, send: Send, status: int, why: str) -> None:
    kind = "websocket.http" if scope["type"] == "websocket" else "http"
    headers = [(b"content-type", b"application/json")]
    await send({"type": f"{kind}.response.start", "status": status, "headers": headers})
    await send({"type": f"{kind}.response.body", "body": json.dumps({"error": why}).encode()})
