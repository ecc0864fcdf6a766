"""Requests to one endpoint, each on a connection that it has to itself.

OpenAI's client knows about TLS, proxies and redirects, but costs several times as much as the
request itself. So plain HTTP, which is how a GPU node is reached, goes through `http.client`.
"""

import http.client
import os
import select
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

from pydantic_core import to_json

from harness_gym.pool import Pool
from harness_space.errors import UsageError

OPENAI = "https://api.openai.com/v1"
_SECONDS_TO_CONNECT = 20


def server_url(base_url: str | None) -> str:
    """None stands for the default server."""
    with suppress(ValueError):
        url = urlsplit((base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI).strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            path = url.path.rstrip("/").removesuffix("/chat/completions")
            return url._replace(path=path).geturl()
    raise UsageError("the base URL must look like http://127.0.0.1:8000/v1")


def is_same_server(first: str | None, second: str | None) -> bool:
    """A gateway may put each provider under a path of its own, so the path counts."""
    with suppress(UsageError):
        return server_url(first) == server_url(second)
    return False


class Response(NamedTuple):
    status: int
    text: str
    retry_after: str = ""


class Connections:
    def __init__(self, base_url: str, api_key: str) -> None:
        self._base_url, self._api_key = base_url, api_key
        url = urlsplit(base_url)
        is_proxied = {"http", "all"} & getproxies().keys() and not proxy_bypass(url.netloc)
        self._is_plain = url.scheme == "http" and not (is_proxied or url.username or url.query)
        self._pool = self._new_pool()

    def request(self, path: str, body: dict[str, Any] | None, seconds: float) -> Response:
        """A GET if there is no body. Raises `TimeoutError`, or `ConnectionError` for no answer."""
        with self._pool.lent() as client:
            response = client.request(path, body, seconds)
        if isinstance(client, _PlainClient) and 300 <= response.status < 400:
            self._is_plain = False
            self.close()
            return self.request(path, body, seconds)
        return response

    def close(self) -> None:
        """Those in use are left to finish."""
        pool, self._pool = self._pool, self._new_pool()
        for client in pool.idle:
            client.close()

    def __reduce__(self) -> tuple[object, ...]:
        return Connections, (self._base_url, self._api_key)

    def _new_pool(self) -> "Pool[_PlainClient | _OpenAIClient]":
        kind = _PlainClient if self._is_plain else _OpenAIClient
        return Pool(partial(kind, self._base_url, self._api_key or "none"))


class _PlainClient:
    def __init__(self, base_url: str, api_key: str) -> None:
        url = urlsplit(base_url)
        self._connection, self._prefix = (
            http.client.HTTPConnection(url.netloc),
            quote(url.path, "/%:@"),
        )
        self._headers = {"Authorization": f"Bearer {api_key}", "Content-Type": "application/json"}

    def request(self, path: str, body: dict[str, Any] | None, seconds: float) -> Response:
        connection = self._connection
        # The whole history is encoded for every turn, which `json` does several times slower.
        data = None if body is None else to_json(body)
        try:
            self._connect(seconds)
            connection.request("POST" if data else "GET", self._prefix + path, data, self._headers)
            response = connection.getresponse()
            text = response.read().decode(errors="replace")
        except BaseException as error:
            connection.close()
            is_dropped = isinstance(error, OSError | http.client.HTTPException)
            if is_dropped and not isinstance(error, TimeoutError):
                raise ConnectionError(str(error) or type(error).__name__) from None
            raise
        retry_after = "" if response.status == 200 else response.getheader("retry-after", "")
        return Response(response.status, text, retry_after)

    def close(self) -> None:
        self._connection.close()

    def _connect(self, seconds: float) -> None:
        connection = self._connection
        if connection.sock is not None:
            # A connection with nothing asked is readable only if the server has closed it.
            idle = select.poll()
            idle.register(connection.sock, select.POLLIN)
            if idle.poll(0):
                connection.close()
        if connection.sock is None:
            connection.timeout = min(seconds, _SECONDS_TO_CONNECT)
            connection.connect()
        if connection.sock.gettimeout() != seconds:
            connection.sock.settimeout(seconds)


class _OpenAIClient:
    """A shared one would go through all its connections, under a lock, twice for every request."""

    def __init__(self, base_url: str, api_key: str) -> None:
        import openai

        self._client = openai.OpenAI(base_url=base_url, api_key=api_key, max_retries=0)

    def request(self, path: str, body: dict[str, Any] | None, seconds: float) -> Response:
        import openai

        timeout = openai.Timeout(seconds, connect=min(seconds, _SECONDS_TO_CONNECT))
        # The typed `create` walks the whole history against its annotations on every call.
        send: Any = self._client.get if body is None else partial(self._client.post, body=body)
        try:
            return Response(200, send(path, cast_to=str, options={"timeout": timeout}))
        except openai.APITimeoutError:
            raise TimeoutError from None
        except openai.APIConnectionError as error:
            raise ConnectionError(str(error.__cause__ or error)) from None
        except openai.APIStatusError as error:
            retry_after = error.response.headers.get("retry-after", "")
            return Response(error.status_code, error.response.text, retry_after)

    def close(self) -> None:
        self._client.close()
