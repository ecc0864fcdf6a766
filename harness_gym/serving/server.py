"""Listens, and runs OpenEnv's own server behind our guard."""

import ipaddress
import math
import os
import re
import socket
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from typing import Any

from harness_gym.rollouts.make_env import EnvSource
from harness_gym.rollouts.worker import reserve_files
from harness_gym.serving.guard import PATHS, App, Guard
from harness_gym.serving.pool import ServedEnvs
from harness_space.errors import UsageError, whole_number

MAX_MESSAGE_BYTES = 16 * 2**20
_NO_MCP_METHODS = {
    "jsonrpc": "2.0",
    "id": None,
    "error": {"code": -32601, "message": "tools belong to an episode; play one at /ws"},
}


def serve(
    env: EnvSource,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    concurrency: int = 128,
    idle_seconds: float = 1800,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Serves an env over OpenEnv's protocol, until interrupted.

    Each WebSocket plays one episode at a time, which is dropped when its client leaves.

    Args:
        env: An env id, or a function that makes an env.
        env_kwargs: Arguments for the env, such as `tasks`.
        host: The address to listen on. Any but loopback needs a token.
        port: The port; 0 picks a free one.
        token: The bearer token that clients must send.
        concurrency: The most connections at once.
        idle_seconds: A client that says nothing for so long is disconnected.
        on_ready: Is called with the server's URL once it listens.
    """
    check_access(host, token)
    concurrency = whole_number("concurrency", concurrency, 1)
    if not 0 < idle_seconds < math.inf:
        raise UsageError(f"the idle time must be a positive number, not {idle_seconds!r}")
    if find_spec("openenv") is None:
        raise UsageError('serving needs `pip install ".[openenv]"` in a clone')
    # OpenEnv imports Gradio, which would otherwise be free to report usage.
    os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
    import uvicorn

    reserve_files(concurrency)
    with _listening(host, port) as listener, closing(ServedEnvs(env, env_kwargs or {})) as pool:
        config = uvicorn.Config(
            Guard(_openenv_app(pool, concurrency), token, idle_seconds),
            log_level="warning",
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            # A client that is busy generating cannot answer pings; the idle limit finds dead ones.
            ws_ping_interval=None,
            timeout_graceful_shutdown=10,
        )
        if on_ready is not None:
            on_ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def check_access(host: str, token: str | None) -> None:
    if token is not None and not re.fullmatch(r"[!-~]{16,}", token):
        raise UsageError("the token must be at least 16 ASCII characters long, with no spaces")
    try:
        is_loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        raise UsageError(f"the host must be an IP address or localhost, not {host!r}") from None
    if token is None and not is_loopback:
        raise UsageError(
            f"clients run code here, so listening on {host} needs a token; set HARNESS_GYM_TOKEN"
        )


def _listening(host: str, port: int) -> socket.socket:
    address = "127.0.0.1" if host == "localhost" else host
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise UsageError(f"cannot listen on {host}, port {port}: {error}") from None
    # Accepted sockets inherit this, and asyncio sets it only on sockets that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _openenv_app(pool: ServedEnvs, concurrency: int) -> App:
    from fastapi import FastAPI
    from openenv.core.env_server import HTTPEnvServer

    from harness_gym.serving.session import ChatAction, ChatObservation, ClientSession

    app = FastAPI()
    app.get("/tasks")(lambda: {"source": pool.source, "tasks": pool.task_ids})
    HTTPEnvServer(
        partial(ClientSession, pool), ChatAction, ChatObservation, max_concurrent_envs=concurrency
    ).register_routes(app)
    # OpenEnv's own /mcp would open sessions that no idle limit ends.
    app.router.routes[:] = [r for r in app.routes if r.path in PATHS and r.path != "/mcp"]
    app.post("/mcp")(lambda: _NO_MCP_METHODS)
    asgi: App = app
    return asgi
