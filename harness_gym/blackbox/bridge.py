"""Runs in the jail: starts the program, and joins a loopback port to the relay's socket."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading


def pump(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def carry(near: socket.socket, relay: str) -> None:
    with near, socket.socket(socket.AF_UNIX) as far, contextlib.suppress(OSError):
        far.connect(relay)
        threading.Thread(target=pump, args=(near, far), daemon=True).start()
        pump(far, near)


def serve(listener: socket.socket, relay: str) -> None:
    while True:
        threading.Thread(target=carry, args=(listener.accept()[0], relay), daemon=True).start()


def end_with(lifeline: socket.socket) -> None:
    """The jail, and all that runs in it, ends when this process does."""
    with contextlib.suppress(OSError):
        lifeline.recv(1)
    os._exit(0)


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        plan = json.load(file)
    # The relay takes its first connection for the one that it closes to stop us.
    lifeline = socket.socket(socket.AF_UNIX)
    lifeline.connect(plan["relay"])
    listener = socket.create_server(("127.0.0.1", plan["port"]))
    threading.Thread(target=end_with, args=(lifeline,), daemon=True).start()
    threading.Thread(target=serve, args=(listener, plan["relay"]), daemon=True).start()
    with open(plan["stdin"], "rb") as stdin:
        environment = {**os.environ, "PWD": plan["cwd"], **plan["environment"]}
        code = subprocess.call(plan["command"], stdin=stdin, cwd=plan["cwd"], env=environment)
    os._exit(code if code >= 0 else 128 - code)
