"""The one way out of a black box's sandbox: an HTTP server on a Unix socket.

It forwards nothing. A request becomes an observation for the episode's own thread, which asks the
policy, so no header, address or model name that the program chose goes any further.
"""

import json
import os
import queue
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any

from harness_gym.envs.agents.dialects import DIALECTS, Answer, Dialect
from harness_gym.envs.agents.dialects.dialect import Json
from harness_space.dialogue import Observation
from harness_space.text import clip, encodable

MAX_REQUEST_BYTES = 16 * 2**20
_MAX_CONNECTIONS = 8
_IDLE_SECONDS = 120


@dataclass
class Exchange:
    """A request that waits for `answer`, `overflow` or `refuse`. `size` is its length in bytes."""

    observation: Observation
    size: int
    _dialect: Dialect
    _is_streamed: bool
    _response: "queue.SimpleQueue[tuple[int, Json | str] | None]" = field(
        default_factory=queue.SimpleQueue
    )

    def answer(self, answer: Answer) -> None:
        if self._is_streamed:
            self._response.put((200, "".join(f"{e}\n\n" for e in self._dialect.stream(answer))))
        else:
            self._response.put((200, self._dialect.whole(answer)))

    def overflow(self) -> None:
        self._response.put((400, self._dialect.overflow()))

    def refuse(self) -> None:
        """Not in the server's words, which may hold its address or its key."""
        self._response.put((400, self._dialect.refusal("the model's server refused the request")))

    def drop(self) -> None:
        self._response.put(None)

    def wait(self) -> tuple[int, Json | str] | None:
        return self._response.get()


class Relay:
    """Closing it closes its first connection, the bridge's, which ends the jail."""

    def __init__(self, path: str) -> None:
        self.last_refusal = ""
        self._waiting: queue.SimpleQueue[Exchange | None] = queue.SimpleQueue()
        self._open: dict[socket.socket, Exchange | None] = {}
        self._changed = threading.Condition()
        self._is_closed = False
        self._listener = socket.socket(socket.AF_UNIX)
        # A socket's path may be only 107 bytes long, and TMPDIR can be longer.
        folder = os.open(os.path.dirname(path), os.O_PATH)
        try:
            self._listener.bind(f"/proc/self/fd/{folder}/{os.path.basename(path)}")
        finally:
            os.close(folder)
        self._listener.listen(64)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def next(self, seconds: float) -> Exchange | None:
        """None after `wake`. Raises `TimeoutError` if nothing comes."""
        try:
            return self._waiting.get(timeout=max(seconds, 0))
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
        self._acceptor.join()
        self._listener.close()

    def respond(
        self, connection: socket.socket, path: str, data: bytes
    ) -> tuple[int, Json | str] | None:
        """A status, and a JSON body or a stream's text. None once the relay is closed."""
        dialect = DIALECTS.get(path.partition("?")[0])
        if dialect is None:
            return self.refuse(404, f"the relay serves {' and '.join(DIALECTS)}, not {path}")
        try:
            # What cannot be written again as UTF-8 JSON could be neither sent on nor recorded.
            text = json.dumps(json.loads(data), ensure_ascii=False, allow_nan=False)
            body = json.loads(encodable(text))
            exchange = Exchange(dialect.read(body), len(data), dialect, bool(body.get("stream")))
        except (ValueError, RecursionError) as error:
            return self.refuse(400, f"the request is not valid: {error}", dialect)
        with self._changed:
            if self._is_closed:
                return None
            self._open[connection] = exchange
            self._waiting.put(exchange)
        return exchange.wait()

    def refuse(self, status: int, message: str, dialect: Dialect | None = None) -> tuple[int, Json]:
        self.last_refusal = clip(" ".join(message.split()), 400)
        return status, (dialect or DIALECTS["/v1/messages"]).refusal(self.last_refusal)

    def _accept(self) -> None:
        with suppress(OSError), self._listener.accept()[0]:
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


class _Handler(BaseHTTPRequestHandler):
    """One request for each connection."""

    server: Any
    timeout = _IDLE_SECONDS

    def do_POST(self) -> None:
        try:
            data = self._body()
        except ValueError as error:
            response = self.server.refuse(413, str(error))
        else:
            response = self.server.respond(self.connection, self.path, data)
        if response is not None:
            status, body = response
            is_stream = isinstance(body, str)
            data = (body if is_stream else json.dumps(body)).encode()
            self.send_response(status)
            self.send_header(
                "Content-Type", "text/event-stream" if is_stream else "application/json"
            )
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(data)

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
