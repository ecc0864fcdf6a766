"""The CPU that a turn of one tool loop costs in harness-gym, inspect_ai and verifiers.

    python benchmarks/peers.py --inspect PYTHON --verifiers PYTHON

Each PYTHON is that of an environment with the peer: `inspect-ai` and `openai`, or `verifiers`.
All three play `peers/job.py` against one instant server, in one process each, and keep their
records. They take turns, so that a busy machine slows them alike.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

from instant_server import TURNS, instant_server

LOOPS = Path(__file__).resolve().with_suffix("")


def measured(name, python, port, given):
    job = (f"http://127.0.0.1:{port}/v1", TURNS, given.episodes, given.concurrency)
    command = [python, LOOPS / f"in_{name}.py", *map(str, job)]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--inspect", metavar="PYTHON")
    parser.add_argument("--verifiers", metavar="PYTHON")
    parser.add_argument("--episodes", type=int, default=64)
    parser.add_argument("--concurrency", type=int, default=16)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cores", type=int, default=1)
    given = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[: given.cores]
    os.sched_setaffinity(0, cores)
    pythons = {"ours": sys.executable, "inspect": given.inspect, "verifiers": given.verifiers}
    with instant_server() as port:
        rounds = [
            [measured(name, python, port, given) for name, python in pythons.items() if python]
            for _ in range(given.repeats)
        ]
    size = f"{given.episodes} episodes of {TURNS} turns, {given.concurrency} at once"
    print(f"{size}; cores: {len(cores)}")
    for place, (name, _) in enumerate(rounds[0]):
        cost = median(each[place][1] for each in rounds)
        ratios = sorted(each[place][1] / each[0][1] for each in rounds)
        beside = f", {median(ratios):.1f}x ours ({ratios[0]:.1f} to {ratios[-1]:.1f})"
        print(f"{name}: {cost * 1e3:.3f} ms of CPU a turn{beside if place else ''}")


if __name__ == "__main__":
    main()
