"""Many sandboxed episodes at once, against the same requests and commands run bare.

A scripted model on loopback takes 1 s for each reply: nine commands, then an answer. The floor
sends the same request bodies with `http.client`, and runs the same commands and checker with plain
`bash -c`, from as many threads. Each side runs in a process of its own, and its memory is the peak
PSS of that process and all below it. The model server is in neither.
"""

import argparse
import http.client
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle, islice, product
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from harness_gym.envs.sandbox import WORKSPACE
from harness_gym.envs.sandbox.daemon.processes import descendants
from harness_gym.policies import OpenAIPolicy
from harness_gym.rollouts import Job, collect

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

ENV = "HarnessScaled-ClawGym-v0"
TURNS = 10
COMMAND = "echo 42 > answer.txt; ls -l; cat answer.txt"
# Without plans, checks or summaries, an episode is exactly ten requests.
HARNESSES = [f"S{s}T{t}O{o}C0W0" for s, t, o in product(range(3), repeat=3)]


def jobs(count: int) -> list[Job]:
    return [Job("task", name, seed) for seed, name in enumerate(islice(cycle(HARNESSES), count))]


def clocks() -> np.ndarray:
    """Seconds of wall time, and of CPU time here and in ended children."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def ours(folder: Path, url: str, episodes: int, concurrency: int, sandbox: str) -> np.ndarray:
    policy = OpenAIPolicy("scripted", url, "none")
    policy.check()
    started = clocks()
    for record in collect(
        ENV,
        policy,
        jobs(episodes),
        env_kwargs={"tasks": folder / "tasks", "sandbox": sandbox},
        out=folder / f"episodes-{os.getpid()}.jsonl",
        concurrency=concurrency,
    ):
        if (record.score, record.turns) != (1, TURNS):
            sys.exit(f"an episode went wrong: {record.score}, {record.error or record.detail}")
    return clocks() - started


def bare(folder: Path, url: str, episodes: int, concurrency: int, sandbox: str) -> np.ndarray:
    bodies = json.loads((folder / "bodies.json").read_text())
    reward = folder / "tasks/task/reward"
    checker = (reward / "reward.sh").read_text().replace(f"{WORKSPACE}/reward", str(reward))
    variables = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}

    def episode(job: Job) -> None:
        connection = http.client.HTTPConnection(urlsplit(url).netloc)
        with tempfile.TemporaryDirectory() as workspace:

            def run(script: str) -> bytes:
                return subprocess.check_output(["bash", "-c", script], cwd=workspace, env=variables)

            for body in bodies[job.harness]:
                connection.request("POST", "/v1/chat/completions", body.encode())
                message = json.load(connection.getresponse())["choices"][0]["message"]
                for call in message.get("tool_calls", []):
                    run(*json.loads(call["function"]["arguments"]).values())
            if float(run(checker.replace(WORKSPACE, workspace))) != 1:
                sys.exit("a bare episode did not score 1")
        connection.close()

    started = clocks()
    with ThreadPoolExecutor(concurrency) as pool:
        list(pool.map(episode, jobs(episodes)))
    return clocks() - started


def pss(pid: int) -> int:
    total = 0
    for each in [pid, *(process.pid for process in descendants(pid))]:
        with suppress(OSError, IndexError):
            text = Path(f"/proc/{each}/smaps_rollup").read_text()
            total += int(text.split("\nPss:")[1].split()[0]) * 1024
    return total


def measure(side: str, *arguments: object, every: float = 2) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak GB, sampled `every` so many seconds."""
    command = [sys.executable, __file__, "--side", side, *map(str, arguments)]
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while process.returncode is None:
            peak = max(peak, pss(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(every)
        if process.returncode:
            sys.exit(f"the side {side!r} failed")
        seconds, cpu = map(float, process.communicate()[0].split())
        return seconds, cpu, peak / 1e9


def main() -> None:
    from support.model_server import ModelServer
    from support.scripted_models import shell_user
    from support.tasks import write_task

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--concurrency", type=int, default=128)
    parser.add_argument("--times", type=int, default=10, help="the long run's size; 0 skips it")
    parser.add_argument("--sandbox", default="auto")
    given = parser.parse_args()
    count = given.concurrency

    def model(request: dict) -> object:
        return shell_user(request, COMMAND, TURNS - 1)

    def slow_model(request: dict) -> object:
        time.sleep(1)
        return model(request)

    with tempfile.TemporaryDirectory() as name, ModelServer(slow_model) as server:
        folder = Path(name)
        write_task(folder / "tasks/task")
        arguments = {"tasks": folder / "tasks", "sandbox": given.sandbox}
        bodies = {
            record.harness: [
                json.dumps({"model": server.model, "messages": prompt, "tools": record.tools})
                for prompt in record.prompts()
            ]
            for record in collect(ENV, model, jobs(len(HARNESSES)), env_kwargs=arguments)
        }
        (folder / "bodies.json").write_text(json.dumps(bodies))

        floor, floor_cpu, _ = measure("bare", folder, server.url, count, count, given.sandbox)
        seconds, cpu, _ = measure("ours", folder, server.url, count, count, given.sandbox)
        # Samples cost CPU, so a run of its own gives the short run about as many as the long one.
        _, _, memory = measure("ours", folder, server.url, count, count, given.sandbox, every=0.2)
        print(f"{count} episodes of {TURNS} turns at once, bare: {floor:.2f} s")
        print(f"in sandboxes: {seconds:.2f} s, {seconds / floor:.2f}x bare (aim: 1.25x)")
        print(f"CPU time: {cpu:.1f} s, and {floor_cpu:.1f} s bare")
        print(f"peak PSS: {memory:.2f} GB (aim: under 1.5)", flush=True)
        if given.times:
            many = count * given.times
            longer, _, peak = measure("ours", folder, server.url, many, count, given.sandbox)
            each, growth = longer / given.times / seconds, peak / memory
            print(f"{many} episodes: {longer:.1f} s, {each:.2f}x the time for each (aim: 1.1x)")
            print(f"peak PSS: {peak:.2f} GB, {growth:.2f}x (aim: 1.1x)")


if __name__ == "__main__":
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    if sys.argv[1:2] == ["--side"]:
        side, folder, url, episodes, concurrency, sandbox = sys.argv[2:]
        play = {"ours": ours, "bare": bare}[side]
        print(*play(Path(folder), url, int(episodes), int(concurrency), sandbox))
    else:
        main()
