"""What all three play, and how each is measured. It imports none of them."""

import json
import os
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

URL, (TURNS, EPISODES, CONCURRENCY) = sys.argv[1], map(int, sys.argv[2:])
SYSTEM = "You keep a firm's contacts. Use the tools, and answer when the work is done."
CONTACT = json.dumps({"id": "C1", "name": "Ada Moss", "email": "ada@example.com", "notes": []})


def prompt(number):
    return f"Request {number}: look up the contact C1 until you are sure of it."


def is_solved(look_ups, answer):
    """The tool counts its calls in the episode's state, so none can have been skipped."""
    return look_ups == TURNS - 1 and answer == "Done."


def cpu_seconds():
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def cost(play, read, episodes):
    with tempfile.TemporaryDirectory() as folder:
        started = cpu_seconds()
        play(episodes, Path(folder))
        seconds = cpu_seconds() - started
        if (stored := read(Path(folder))) != [(TURNS, 1)] * episodes:
            sys.exit(f"the stored episodes' turns and scores are wrong: {stored}")
    return seconds


def report(package, play, read):
    """`play(episodes, folder)` keeps records, from which `read(folder)` gives turns and scores.

    The first run pays for imports. The second shows what any run costs to start, which is taken
    from the third.
    """
    _, short, long = (cost(play, read, CONCURRENCY + more) for more in (0, 0, EPISODES))
    print(json.dumps([f"{package} {version(package)}", (long - short) / EPISODES / TURNS]))
