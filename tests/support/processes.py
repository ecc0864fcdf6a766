"""Finds what a sandbox might leave behind."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from harness_gym.envs.sandbox.daemon import processes


def unique_sleep():
    """A command that ends by itself, and that `running` can tell from every other."""
    return f"sleep 45.{secrets.randbelow(10**9)}"


def running(command):
    wanted = "\0".join(command.split()).encode() + b"\0"
    count = 0
    for pid in processes.all_pids():
        with suppress(OSError):
            count += Path(f"/proc/{pid}/cmdline").read_bytes() == wanted
    return count


def own_resources():
    """This process's descendants and open descriptors."""
    return {p.pid for p in processes.descendants(os.getpid())}, set(os.listdir("/proc/self/fd"))


def eventually(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
