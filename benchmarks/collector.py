"""The collector's turns a second against an instant server, beside the same requests made bare.

A scripted model on loopback answers at once: 19 look-ups in a CRM task, then an answer. The floor
encodes the same prompts, sends them with `http.client` and decodes the replies, from as many
threads. The server is held to the same cores as the client, so both sides pay for it alike.
"""

import argparse
import http.client
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from instant_server import TURNS, instant_server

from harness_gym.policies import OpenAIPolicy
from harness_gym.rollouts import Job, collect

ENV, TASK, HARNESS = "HarnessScaled-CRM-v0", "create-000", "S0T0O0C0W0"


def played(port: int, episodes: int, concurrency: int, out: Path | None = None):
    policy = OpenAIPolicy("scripted", f"http://127.0.0.1:{port}/v1", "none")
    jobs = [Job(TASK, HARNESS, seed) for seed in range(episodes)]
    return collect(ENV, policy, jobs, out=out, concurrency=concurrency)


def ours(port: int, episodes: int, concurrency: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        for record in played(port, episodes, concurrency, Path(folder, "episodes.jsonl")):
            if record.turns != TURNS or record.steps[0].calls[0].tool != "get_contact":
                sys.exit(f"an episode went wrong: {record.error or record.steps[0].calls}")
        return episodes * TURNS / (time.perf_counter() - started)


def bare(port: int, episodes: int, concurrency: int) -> float:
    [record] = played(port, 1, 1)
    bodies = [{"model": "scripted", "messages": p, "tools": record.tools} for p in record.prompts()]

    def play(count: int) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        for body in bodies * count:
            connection.request("POST", "/v1/chat/completions", json.dumps(body).encode())
            json.load(connection.getresponse())
        connection.close()

    each, started = episodes // concurrency, time.perf_counter()
    with ThreadPoolExecutor(concurrency) as pool:
        list(pool.map(play, [each] * concurrency))
    return each * concurrency * TURNS / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=2048)
    parser.add_argument("--concurrency", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    cores, rates = sorted(os.sched_getaffinity(0)), []
    for count in (1, 2)[: len(cores)]:
        os.sched_setaffinity(0, cores[:count])
        with instant_server() as port:
            arguments = port, given.episodes, given.concurrency
            pairs = [(ours(*arguments), bare(*arguments)) for _ in range(given.repeats)]
        rate, floor = map(median, zip(*pairs, strict=True))
        rates.append(rate)
        print(
            f"cores: {count}; {rate:,.0f} turns a second, {rate / rates[0]:.2f}x one core's; "
            f"bare {floor:,.0f}, so a turn costs {floor / rate:.2f}x bare (aim: 2x)",
            flush=True,
        )


if __name__ == "__main__":
    main()
