"""Opt-in fetch and search on the live web. They run on our side; the sandbox stays offline."""

import http.client
import json
import re
import socket
import ssl
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from email.message import Message
from html.parser import HTMLParser
from urllib.parse import quote_plus, urljoin

from harness_gym.envs.clawgym.web_guard import (
    Refused,
    Resolver,
    Target,
    host_patterns,
    locate,
    permitted,
)
from harness_space import ToolResult, UsageError
from harness_space.text import clip, encodable

MAX_BYTES = 2 * 2**20
_SECONDS = 20.0
_MAX_REDIRECTS = 5
_RESULTS = 8


@dataclass(frozen=True)
class Response:
    status: int
    headers: Message
    body: bytes


def resolve_name(host: str, port: int) -> list[str]:
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def get(target: Target, seconds: float = _SECONDS) -> Response:
    """One GET, with no proxy, cookie or credential, cut off at `MAX_BYTES` or after `seconds`."""
    with ExitStack() as stack:
        line = stack.enter_context(_connect(target, seconds))
        line.settimeout(seconds)
        # A time-out on each read would let a server that drips bytes hold us for ever.
        expired, handle = threading.Event(), stack.enter_context(line.dup())
        timer = threading.Timer(seconds, _cut, (handle, expired))
        timer.start()
        stack.callback(timer.cancel)
        if target.scheme == "https":
            secure = ssl.create_default_context().wrap_socket(line, server_hostname=target.host)
            line = stack.enter_context(secure)
        connection = stack.enter_context(closing(http.client.HTTPConnection(target.host)))
        connection.sock = line
        connection.request("GET", target.path, headers={"User-Agent": "harness-gym"})
        response = stack.enter_context(connection.getresponse())
        body = response.read(MAX_BYTES)
    if expired.is_set():
        raise TimeoutError("timed out")
    return Response(response.status, response.headers, body)


class LiveWeb:
    """`search_url` holds `{query}`. SearXNG's JSON is shown as a list, and all else as a page."""

    def __init__(
        self,
        hosts: str | Iterable[str],
        search_url: str = "",
        resolve: Resolver = resolve_name,
        transport: Callable[[Target], Response] = get,
    ) -> None:
        self.hosts, self.search_url = host_patterns(hosts or ()), search_url
        self._resolve, self._transport = resolve, transport
        if search_url:
            if "{query}" not in search_url:
                raise UsageError("search_url needs {query} in the place of the words to look up")
            try:
                permitted(search_url, self.hosts)
            except Refused as refusal:
                raise UsageError(f"search_url does not fit live_hosts. {refusal}") from None

    def fetch(self, url: str) -> ToolResult:
        return self._read(url, f"{clip(url, 300)} cannot be fetched")

    def search(self, query: str) -> ToolResult:
        # The address may hold the user's key, so errors do not show it.
        url = self.search_url.replace("{query}", quote_plus(encodable(query[:500])))
        result = self._read(url, "the look-up failed")
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            hits = [
                f"{hit.get('title', '')}\n  {hit['url']}\n  {hit.get('content', '')}"
                for hit in json.loads(result.output)["results"][:_RESULTS]
            ]
            return ToolResult(encodable("\n\n".join(hits)) or "Nothing matches.")
        return result

    def _read(self, url: str, failure: str) -> ToolResult:
        try:
            for _ in range(_MAX_REDIRECTS + 1):
                response = self._transport(locate(url, self.hosts, self._resolve))
                if not 300 <= response.status < 400 or not response.headers["location"]:
                    break
                url = urljoin(url, response.headers["location"])
            else:
                raise Refused("It redirects too many times")
            if response.status >= 300:
                raise Refused(f"The server answered with status {response.status}")
            return ToolResult(page_text(response.body, response.headers, url))
        except (Refused, OSError, ValueError, http.client.HTTPException) as error:
            return ToolResult(encodable(f"Error: {failure}. {clip(str(error), 500)}."), 1)


def _connect(target: Target, seconds: float) -> socket.socket:
    *others, last = target.addresses[:4]
    for address in others:
        with suppress(OSError):
            return socket.create_connection((address, target.port), seconds / 4)
    return socket.create_connection((last, target.port), seconds)


def _cut(handle: socket.socket, expired: threading.Event) -> None:
    expired.set()
    with suppress(OSError):
        handle.shutdown(socket.SHUT_RDWR)


_UNSEEN = frozenset({"script", "style", "template", "svg"})
_INLINE = frozenset({"a", "b", "i", "em", "strong", "span", "code", "sub", "sup", "small", "u"})


def page_text(body: bytes, headers: Message, url: str) -> str:
    kind = headers.get_content_type()
    if not kind.startswith("text/") and not kind.endswith(("json", "xml", "javascript", "yaml")):
        raise ValueError(f"It is {kind}, not text")
    try:
        text = body.decode(headers.get_content_charset() or "utf-8-sig", errors="replace")
    except (LookupError, ValueError):
        text = body.decode(errors="replace")
    if "html" in kind:
        reader = _Reader(url)
        # The parser asserts on some malformed declarations; what came before is still of use.
        with suppress(AssertionError):
            reader.feed(text)
        lines = (" ".join(line.split()) for line in "".join(reader.pieces).split("\n"))
        text = "\n".join(filter(None, lines))
    return encodable(text)


class _Reader(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._url, self._link, self._unseen_until = url, "", ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._unseen_until = self._unseen_until or tag
        elif tag == "a":
            target, self._link = dict(attrs).get("href") or "#", ""
            with suppress(ValueError):
                self._link = "" if target.startswith("#") else urljoin(self._url, target)
        elif tag not in _INLINE:
            self.pieces.append(" | " if tag in ("td", "th") else "\n")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._unseen_until:
            self._unseen_until = ""
        elif tag == "a" and self._link.startswith("http"):
            self.handle_data(f" ({self._link})")
        elif tag not in _INLINE and tag not in ("td", "th"):
            self.pieces.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._unseen_until:
            self.pieces.append(re.sub(r"\s+", " ", data))
