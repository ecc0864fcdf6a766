"""Requests to one server."""

import math
import os
import threading
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from pydantic_core import to_json

from harness_space.errors import UsageError

OPENAI = "https://api.openai.com/v1"
_SECONDS_TO_CONNECT = 20
_CONNECTIONS_KEPT = 512
_REQUESTS_TO_WIDEN = 50
_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
# The policy does its own resending, and counts it. A redirect to another host loses the key.
_REDIRECTS_ONLY = urllib3.Retry(
    total=None, connect=False, read=False, other=0, redirect=5, respect_retry_after_header=False
)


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
    retry_after: str
    request_bytes: int


class Connections:
    """`address` is the server's, without its password or query, and is safe to show."""

    def __init__(self, base_url: str, api_key: str) -> None:
        self._base_url, self._api_key = base_url, api_key
        self.throttle = Throttle()
        url = urlsplit(base_url)
        host = url.netloc.rpartition("@")[2]
        self.address = f"{url.scheme}://{host}{url.path}"
        self._query = url.query and f"?{url.query}"
        headers = {
            "authorization": f"Bearer {api_key or 'none'}",
            "content-type": "application/json",
            **urllib3.make_headers(basic_auth=_login(url)),
        }
        self.credential = headers["authorization"].split()[1] if _login(url) else api_key
        if is_same_server(base_url, None):
            headers |= {k: os.environ[v] for k, v in _ACCOUNT_HEADERS.items() if v in os.environ}
        options: Any = {"headers": headers, "maxsize": _CONNECTIONS_KEPT}
        proxies = {} if proxy_bypass(host) else getproxies()
        if proxy := proxies.get(url.scheme) or proxies.get("all"):
            via = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
            if via.scheme not in ("http", "https"):
                raise UsageError(f"the proxy for {host} must be an HTTP one, not {via.scheme}")
            options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=_login(via))
            self._pools: urllib3.PoolManager = urllib3.ProxyManager(via.geturl(), **options)
        else:
            self._pools = urllib3.PoolManager(**options)

    def request(self, path: str, body: dict[str, Any] | None, seconds: float) -> Response:
        """A GET if there is no body. Raises `TimeoutError` if the server took the request and did
        not answer in time, and `ConnectionError` for any other lack of an answer."""
        # The whole history is encoded for every turn, which `json` does much more slowly.
        data = None if body is None else to_json(body)
        try:
            response = self._pools.urlopen(
                "GET" if body is None else "POST",
                self.address + path + self._query,
                body=data,
                timeout=urllib3.Timeout(connect=min(seconds, _SECONDS_TO_CONNECT), read=seconds),
                retries=_REDIRECTS_ONLY,
            )
        except urllib3.exceptions.ReadTimeoutError:
            raise TimeoutError from None
        except urllib3.exceptions.HTTPError as error:
            # Its own words may quote the URL's query.
            cause = getattr(error, "reason", None) or error.args[-1]
            raise ConnectionError(str(cause)) from None
        text = response.data.decode(errors="replace")
        wait = response.headers.get("retry-after", "")
        return Response(response.status, text, wait, len(data or b""))

    def close(self) -> None:
        """Those in use are left to finish."""
        self._pools.clear()

    def __reduce__(self) -> tuple[object, ...]:
        return Connections, (self._base_url, self._api_key)


class Throttle:
    """Sends fewer requests at once to a server that has said it has no room for them all.

    llama.cpp fails every running request when their shared cache fills, so resending them together
    would only fill it again. Once narrowed, the limit widens by one after a run of requests.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._limit = math.inf
        self._running = self._since_change = 0

    def __enter__(self) -> None:
        with self._lock:
            while self._running >= self._limit:
                self._changed.wait()
            self._running += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._running -= 1
            self._since_change += 1
            if self._since_change == _REQUESTS_TO_WIDEN:
                self._limit, self._since_change = self._limit + 1, 0
            self._changed.notify(2)

    def narrow(self) -> None:
        with self._lock:
            self._limit = max(1, min(self._limit, (self._running + 1) // 2))
            self._since_change = 0


def _login(url: SplitResult) -> str | None:
    return unquote(f"{url.username}:{url.password or ''}") if "@" in url.netloc else None
