"""Serves the two scripted policies as a chat endpoint, to follow the tutorials with no model."""

import argparse
import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ablate_a_script import handle_refunds
from diagnose_a_script import keep_contacts

SCRIPTS = {"scripted-contacts": keep_contacts, "scripted-refunds": handle_refunds}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(body)
        if request["model"] not in SCRIPTS:
            text = f"The model does not exist. Name one of: {', '.join(SCRIPTS)}."
            return self.send(404, {"error": {"message": text}})
        try:
            message = SCRIPTS[request["model"]](request)
        except (LookupError, AttributeError, TypeError, ValueError, StopIteration):
            message = {"role": "assistant", "content": "This is beyond my script."}
        self.send(
            200,
            {
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                # A script has no tokens, so four characters count as one.
                "usage": {
                    "prompt_tokens": len(body) // 4,
                    "completion_tokens": len(json.dumps(message)) // 4,
                },
            },
        )

    def send(self, status, data):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    with Server(("127.0.0.1", parser.parse_args().port), Handler) as server:
        print(f"Serving scripts at http://127.0.0.1:{server.server_port}/v1", flush=True)
        with suppress(KeyboardInterrupt):
            server.serve_forever()
