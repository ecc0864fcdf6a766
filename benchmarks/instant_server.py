"""A scripted model on loopback that answers at once: 19 look-ups of a contact, then an answer."""

import json
import re
import selectors
import socket
import subprocess
import sys
from contextlib import contextmanager

TURNS = 20
FUNCTION = {"name": "get_contact", "arguments": '{"contact_id": "C1"}'}


def response(turn: int) -> bytes:
    call = {"id": f"call_{turn}", "type": "function", "function": FUNCTION}
    said, reason = {"content": "", "tool_calls": [call]}, "tool_calls"
    if turn == TURNS - 1:
        said, reason = {"content": "Done."}, "stop"
    choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": reason}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    about = {"id": "reply", "object": "chat.completion", "created": 0, "model": "scripted"}
    body = json.dumps({**about, "choices": [choice], "usage": usage})
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


def serve() -> None:
    """It parses nothing but the length, so that the client's cost is what is measured."""
    responses = [response(turn) for turn in range(TURNS)]
    listener, selector = (
        socket.create_server(("127.0.0.1", 0), backlog=1024),
        selectors.DefaultSelector(),
    )
    selector.register(listener, selectors.EVENT_READ)
    print(listener.getsockname()[1], flush=True)
    while True:
        for key, _ in selector.select():
            if key.fileobj is listener:
                selector.register(listener.accept()[0], selectors.EVENT_READ, bytearray())
                continue
            key.data.extend(received := key.fileobj.recv(2**20))
            length = re.search(rb"(?is)content-length: (\d+).*?\r\n\r\n", key.data)
            if not received:
                selector.unregister(key.fileobj)
                key.fileobj.close()
            elif length and len(key.data) >= length.end() + int(length[1]):
                key.fileobj.sendall(responses[key.data.count(b'"tool_call_id"')])
                key.data.clear()


@contextmanager
def instant_server():
    """Gives its port. It has a process of its own, so its CPU is not the client's."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()


if __name__ == "__main__":
    serve()
