"""A model's server that shares no code with ours, to show what an agent sends without us."""

import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer, ThreadingUnixStreamServer

USAGE = {"input_tokens": 9, "output_tokens": 9, "total_tokens": 18}


@contextmanager
def plain_server(replies, socket_path=None):
    """Gives the chat messages `replies` in turn, and keeps the bodies in `requests`."""
    if socket_path is None:
        server = ThreadingTCPServer(("127.0.0.1", 0), _Handler)
    else:
        # A socket's path may be only 107 bytes long.
        folder = os.open(os.path.dirname(socket_path), os.O_PATH)
        short_path = f"/proc/self/fd/{folder}/{os.path.basename(socket_path)}"
        server = ThreadingUnixStreamServer(short_path, _Handler)
        os.close(folder)
    server.daemon_threads, server.replies, server.requests = True, iter(replies), []
    server.exchanges = {}
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.protocol = self.path.partition("?")[0].rpartition("/")[2]
        write = WRITERS[self.server.protocol]
        whole, events = write(next(self.server.replies), f"r{len(self.server.requests)}")
        self.server.exchanges[whole["id"]] = request, whole
        kind, text = "application/json", json.dumps(whole)
        if request.get("stream"):
            kind, text = "text/event-stream", "".join(f"data: {json.dumps(e)}\n\n" for e in events)
            text += "data: [DONE]\n\n" * (write is _chat)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _chat(reply, name):
    calls = [{"index": n, **call} for n, call in enumerate(reply.get("tool_calls", ()))]
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    about = {"id": name, "created": 1, "model": "policy", "object": "chat.completion"}
    chunk = {**about, "choices": [{**choice, "delta": {**reply, "tool_calls": calls}}]}
    return {**about, "choices": [{**choice, "message": reply}]}, [chunk]


def _responses(reply, name):
    part = {"type": "output_text", "text": reply["content"], "annotations": []}
    said = {"type": "message", "id": f"m{name}", "role": "assistant", "content": [part]}
    output = [said] if reply["content"] else []
    for call in reply.get("tool_calls", ()):
        item = {"type": "function_call", "id": f"f{call['id']}", "call_id": call["id"]}
        output.append(item | call["function"])
    whole = {"id": name, "object": "response", "created_at": 1, "model": "policy"}
    whole |= {"status": "completed", "output": output}
    events = [{"type": "response.output_item.done", "item": item} for item in output]
    return whole, [*events, {"type": "response.completed", "response": whole}]


def _messages(reply, name):
    blocks = [{"type": "text", "text": reply["content"]}] if reply["content"] else []
    for call in reply.get("tool_calls", ()):
        tool, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": tool, "input": arguments})
    whole = {"id": name, "type": "message", "role": "assistant", "model": "policy", "usage": USAGE}
    stop = "tool_use" if "tool_calls" in reply else "end_turn"
    return {**whole, "content": blocks, "stop_reason": stop}, []


WRITERS = {"completions": _chat, "responses": _responses, "messages": _messages}
