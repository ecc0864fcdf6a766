"""An OpenAI-compatible server on loopback, whose replies come from a Python callable.

    with ModelServer(lambda request: "Done.") as server:
        policy = OpenAIPolicy(server.model, server.url)

The callable gets the request's body, which has an observation's `messages` and `tools`. It returns
text, an assistant message or a `Raw`. It never sees the probes of `OpenAIPolicy.check`.
"""

import json
import socket
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

from harness_gym.policies.templates import PROBE


@dataclass
class Raw:
    """A response as it is. `sent` is the share of the body sent before hanging up."""

    status: int | None
    body: bytes | dict = b""
    headers: dict = field(default_factory=dict)
    sent: float = 1.0


def failure(status, message="It went wrong.", **headers):
    return Raw(status, {"error": {"message": message}}, headers)


def completion(message, prompt_tokens=1):
    if isinstance(message, str):
        message = {"role": "assistant", "content": message}
    reason = "tool_calls" if message.get("tool_calls") else "stop"
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": len(json.dumps(message)) // 4}
    choice = {"index": 0, "message": message, "finish_reason": reason}
    about = {"id": "reply", "object": "chat.completion", "created": 0, "model": "scripted"}
    return {**about, "choices": [choice], "usage": {**usage, "total_tokens": sum(usage.values())}}


DROPPED = Raw(None)
EMPTY = Raw(200)
HALF = Raw(200, completion("This reply never arrives whole."), sent=0.5)
OVERFLOW = failure(400, "This model's maximum context length is 4096 tokens.")


class ModelServer:
    """`calls` counts the requests that reached `reply`. After `stop`, `start` reuses the port."""

    def __init__(
        self,
        reply,
        *,
        model="scripted",
        api_key=None,
        shows_tools=True,
        other_names=lambda name: False,
        refuses=lambda messages: None,
    ):
        self.other_names, self.refuses = other_names, refuses
        self.reply, self.model, self.api_key, self.shows_tools = reply, model, api_key, shows_tools
        self.calls = self.port = 0
        self._lock = threading.Lock()
        self._http = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def start(self):
        self._http = _Http(("127.0.0.1", self.port), _Handler)
        self._http.owner, self._http.connections = self, set()
        self.port = self._http.server_port
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def stop(self):
        with self._lock:
            http, self._http = self._http, None
        if http is not None:
            http.shutdown()
            http.server_close()
            for connection in list(http.connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def answer(self, path, authorization, body):
        if self.api_key and authorization != f"Bearer {self.api_key}":
            return failure(401, f"Incorrect API key: {authorization}")
        if path == "/v1/models":
            return Raw(200, {"object": "list", "data": [{"id": self.model, "object": "model"}]})
        if path != "/v1/chat/completions":
            return failure(404, "Not Found")
        request = json.loads(body)
        if request["model"] != self.model and not self.other_names(request["model"]):
            return failure(404, f"The model `{request['model']}` does not exist.")
        tokens = len(body if self.shows_tools else json.dumps(request["messages"])) // 4
        if refusal := self.refuses(request["messages"]):
            return refusal
        if str(request["messages"][-1]["content"]).endswith(PROBE):
            return Raw(200, completion("ready", tokens))
        with self._lock:
            self.calls += 1
        try:
            reply = self.reply(request)
        except Exception as error:
            traceback.print_exc()
            return failure(500, repr(error))
        return reply if isinstance(reply, Raw) else Raw(200, completion(reply, tokens))


class _Http(ThreadingHTTPServer):
    request_queue_size = 1024

    def server_bind(self):
        # The base class would look the host's name up.
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self):
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        raw = DROPPED
        if len(body) == size:
            raw = self.server.owner.answer(self.path, self.headers.get("Authorization"), body)
        self.close_connection = raw.status is None or raw.sent < 1
        if raw.status is not None:
            data = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
            self.send_response(raw.status)
            headers = {"Content-Type": "application/json", "Content-Length": len(data)}
            for name, value in {**headers, **raw.headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(data[: int(len(data) * raw.sent)])

    do_GET = do_POST

    def log_message(self, *_):
        pass
