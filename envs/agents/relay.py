"""Where an agent's requests arrive: an HTTP server on loopback, or on a Unix socket.

It forwards nothing. A request becomes an observation for the episode's own thread, so no header,
address or model name that the agent chose goes any further.
"""

import hmac
import json
import os
import queue
import select
import socket
import threading
from contextlib import nullcontext, suppress
from email.message import Message as Headers
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from pydantic import ValidationError

from harness_gym.envs.agents.dialects import Answer, Dialect, new_dialects
from harness_gym.envs.agents.dialects.dialect import Json, NotServed
from harness_space.parsing.reply import MAX_DEPTH
from harness_space.text import clip, encodable

MAX_REQUEST_BYTES = 16 * 2**20
_MAX_CONNECTIONS = 8
_IDLE_SECONDS = 120

Response = tuple[int, Json | str]
"""A status, and a JSON body or a stream's text."""


class Exchange:
    """A request that waits for `answer`, `refuse` or `drop`. `size` is its length in bytes.

    Equal requests have one `digest`. `is_retry` says that the client has tried this one before.
    """

    def __init__(
        self, connection: socket.socket, dialect: Dialect, data: bytes, is_retry: bool
    ) -> None:
        # What cannot be written again as UTF-8 JSON could be neither sent on nor recorded.
        text = json.dumps(body := json.loads(data), ensure_ascii=False, allow_nan=False)
        self._body = body if text.isascii() else json.loads(encodable(text))
        _check_depth(body)
        self.observation = dialect.read(self._body)
        self.size, self.digest, self.is_retry = len(data), hash(data), is_retry
        self._connection, self._dialect = connection, dialect
        self._response: queue.SimpleQueue[Response | None] = queue.SimpleQueue()

    def is_abandoned(self) -> bool:
        """Whether the client has hung up."""
        poll = select.poll()
        with suppress(ValueError):
            poll.register(self._connection, select.POLLRDHUP)
        return bool(poll.poll(0))

    def answer(self, answer: Answer) -> None:
        if self._body.get("stream"):
            events = self._dialect.stream(answer, self._body)
            self._response.put((200, "".join(f"{event}\n\n" for event in events)))
        else:
            self._response.put((200, self._dialect.whole(answer, self._body)))

    def refuse(self, is_overflow: bool) -> None:
        """Not in the server's words, which may hold its address or its key."""
        refusal = self._dialect.refusal("the model's server refused the request")
        self._response.put((400, self._dialect.overflow() if is_overflow else refusal))

    def drop(self) -> None:
        self._response.put(None)

    def wait(self) -> Response | None:
        return self._response.get()


class Relay:
    """Takes only requests that carry `key`, if there is one.

    With a `path`, it serves a jail. Its first connection is then the bridge's, and closing the
    relay closes that, which ends the jail. `not_served` and `misdirected` are the latest refusals
    that no reply of the model's can have caused; an agent may well recover from the second.
    """

    def __init__(self, key: str, path: str | None = None) -> None:
        self.last_refusal = self.not_served = self.misdirected = ""
        self._key, self._serves_jail, self._dialects = key, path is not None, new_dialects()
        self._waiting: queue.SimpleQueue[Exchange | None] = queue.SimpleQueue()
        self._open: dict[socket.socket, Exchange | None] = {}
        self._changed = threading.Condition()
        self._is_closed = False
        self._listener = socket.create_server(("127.0.0.1", 0)) if path is None else _bound(path)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    @property
    def url(self) -> str:
        return "http://{}:{}".format(*self._listener.getsockname())

    @property
    def has_room(self) -> bool:
        """For a connection to be kept open. Idle ones must never keep a new one waiting."""
        return len(self._open) <= _MAX_CONNECTIONS // 2

    def next(self, seconds: float) -> Exchange | None:
        """None after `wake`. Raises `TimeoutError` if nothing comes."""
        if seconds <= 0:
            raise TimeoutError
        try:
            return self._waiting.get(timeout=seconds)
        except queue.Empty:
            raise TimeoutError from None

    def wake(self) -> None:
        self._waiting.put(None)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            for connection in (self._listener, *self._open):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            for exchange in filter(None, self._open.values()):
                exchange.drop()
            self._changed.notify_all()
        self.wake()
        self._acceptor.join()
        self._listener.close()

    def respond(
        self, connection: socket.socket, path: str, headers: Headers, data: bytes
    ) -> Response | None:
        """None once the relay is closed."""
        # OpenAI's clients expect an address to end in /v1, and Anthropic's add it.
        dialect = self._dialects.get(path.partition("?")[0].replace("/v1/v1/", "/v1/"))
        if not self._has_key(headers):
            return self.refuse(401, "a request did not have this episode's API key", dialect)
        if dialect is None:
            served = f"the relay serves {', '.join(self._dialects)}, not {path}"
            # Clients that ask for a list of models or a count of tokens can often do without.
            return self.refuse(404, served, is_ours=bool(data) and "tokens" not in path)
        try:
            is_retry = headers.get("X-Stainless-Retry-Count", "0") != "0"
            exchange = Exchange(connection, dialect, data, is_retry)
        except (ValueError, RecursionError) as error:
            return self.refuse(400, f"the request is not valid: {error}", dialect, _is_ours(error))
        with self._changed:
            if self._is_closed:
                return None
            self._open[connection] = exchange
            self._waiting.put(exchange)
        return exchange.wait()

    def refuse(
        self, status: int, message: str, dialect: Dialect | None = None, is_ours: bool = False
    ) -> Response:
        self.last_refusal = clip(" ".join(message.split()), 400)
        if is_ours:
            self.not_served = self.last_refusal
        elif status in (401, 404):
            self.misdirected = self.last_refusal
        return status, (dialect or self._dialects["/v1/messages"]).refusal(self.last_refusal)

    def _has_key(self, headers: Headers) -> bool:
        given = (headers.get(name, "") for name in ("Authorization", "X-Api-Key", "Api-Key"))
        keys = (str(text).rpartition(" ")[2].encode(errors="replace") for text in given)
        return not self._key or any(hmac.compare_digest(key, self._key.encode()) for key in keys)

    def _accept(self) -> None:
        with suppress(OSError), self._listener.accept()[0] if self._serves_jail else nullcontext():
            while True:
                with self._changed:
                    self._changed.wait_for(
                        lambda: self._is_closed or len(self._open) < _MAX_CONNECTIONS
                    )
                connection = self._listener.accept()[0]
                with self._changed:
                    if self._is_closed:
                        connection.close()
                        return
                    self._open[connection] = None
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection:
            try:
                with suppress(OSError):
                    _Handler(connection, "", self)  # type: ignore[arg-type]
            finally:
                with self._changed:
                    del self._open[connection]
                    self._changed.notify_all()


def _is_ours(error: Exception) -> bool:
    """The model can have spoilt only the history."""
    if isinstance(error, ValidationError):
        places = [each["loc"] for each in error.errors()]
        return all(place and place[0] not in ("messages", "input") for place in places)
    return isinstance(error, NotServed)


def _check_depth(body: object) -> None:
    """Or it would fail only when it is recorded, and leave the episode unscored."""
    level: list[Any] = [[body]]
    for _ in range(MAX_DEPTH):
        inside = (each.values() if type(each) is dict else each for each in level)
        level = [each for items in inside for each in items if type(each) in (dict, list)]
        if not level:
            return
    raise ValueError("it is nested too deeply")


def _bound(path: str) -> socket.socket:
    # A socket's path may be only 107 bytes long, and TMPDIR can be longer.
    folder = os.open(os.path.dirname(path), os.O_PATH)
    try:
        short = f"/proc/self/fd/{folder}/{os.path.basename(path)}"
        return socket.create_server(short, family=socket.AF_UNIX)
    finally:
        os.close(folder)


class _Handler(BaseHTTPRequestHandler):
    server: Any
    timeout = _IDLE_SECONDS
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        try:
            data = self._body()
        except ValueError as error:
            response = self.server.refuse(413, str(error))
        else:
            response = self.server.respond(self.connection, self.path, self.headers, data)
        self.close_connection |= not (response and response[0] == 200 and self.server.has_room)
        if response is not None:
            status, body = response
            kind = "text/event-stream" if isinstance(body, str) else "application/json"
            data = (body if isinstance(body, str) else json.dumps(body)).encode()
            head = (
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n"
                f"Content-Type: {kind}\r\nContent-Length: {len(data)}\r\n"
                f"Connection: {'close' if self.close_connection else 'keep-alive'}\r\n\r\n"
            )
            # In one piece, or TCP would hold the second back.
            self.wfile.write(head.encode() + data)
            # The agent's next request may follow a tool that takes long.
            self.connection.settimeout(None)

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self._take(int(self.headers.get("Content-Length", "0")), 0)
        body = bytearray()
        while size := int(self.rfile.readline(100).partition(b";")[0], 16):
            body += self._take(size, len(body))
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(body)

    def _take(self, size: int, taken: int) -> bytes:
        if not 0 <= size <= MAX_REQUEST_BYTES - taken:
            raise ValueError(f"a request may hold at most {MAX_REQUEST_BYTES} bytes")
        return self.rfile.read(size)
