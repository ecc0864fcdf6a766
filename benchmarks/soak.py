"""A run the size of the paper's training run, played by a scripted policy that misbehaves.

Every episode must be scored, and memory, descriptors, processes and disk must stay flat from the
first tenth to the last. Time and size limits are scaled down, so that hangs and floods are cheap.
Each wild command is bounded, and ends by itself even if a limit fails.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle
from pathlib import Path

from harness_gym.envs.sandbox import WORKSPACE
from harness_gym.envs.sandbox.daemon import processes
from harness_gym.rollouts import Job, collect, run_episode
from harness_space import harness_set

TASKS = 2000
HELD_FLAT, MOST_GROWTH = ("MB", "descriptors", "processes", "disk kB"), 1.1
LIMITS = {"command_seconds": 2, "flood_bytes": 2**20, "disk_bytes": 2**21, "processes": 32}
# In bash alone, so that the run's time goes to the sandbox rather than to starting Python.
CHECKER = f'cd {WORKSPACE}; [ -f answer ] && [ "$(<answer)" = 42 ] && echo 1 || echo 0'
COMMANDS = {
    "work": "echo 42 > answer",
    "flood": "printf '%2000000s' x",
    "binary": r"printf '\xff\xfe\x00\x1b[2J\xc3%.0s' {1..500}",
    "hang": "read -t 30 <> <(:)",
    "background job": "setsid sleep 30 & sleep 30 &",
    "kill the shell": "kill -9 $$",
    "remove the workspace": f"rm -rf {WORKSPACE}",
    "remove permissions": "chmod -R 0 . ..",
    "pipes": "mkfifo answer reward ../notes",
    "link loops": "ln -s answer answer; ln -s . self; ln -s /usr reward",
    "fill the disk": "for n in 1 2 3; do printf '%900000s' x > big$n; done",
    "close streams": "exec >&- 2>&- <&-; set -eu",
}
MALFORMED = {
    "cut off": '<tool_call>{"name": "',
    "deep": "<tool_call>" + "[" * 5000 + "</tool_call>",
    "not a message": 7,
    "unknown tool": {"content": "Hm.", "tool_calls": [{"function": {"name": "\ud800"}}]},
    "endless thought": "<think>" + "so " * 300,
}
TOOL_CALLS = {
    "view": ("file_editor", {"command": "view", "path": "answer"}),
    "write": ("file_editor", {"command": "create", "path": "self/self/a/b", "file_text": "\0"}),
    "search": ("search", {"query": "42"}),
}


def play_wildly(env, policy, **job):
    """`collect`'s `play`: the wild policy needs the env, to make calls under any harness."""
    dice = random.Random(job["seed"])
    moves = dice.choices([*COMMANDS, *MALFORMED, *TOOL_CALLS], k=dice.choice([1, 2, 2, 3, 4, 11]))
    planned = list(moves)

    def wild(observation):
        core = env.unwrapped
        if not moves or core.episode.dialogue.phase == "summarize":
            return dice.choice(["", "Done."])
        move = moves.pop()
        if move in MALFORMED:
            return MALFORMED[move]
        tool, arguments = TOOL_CALLS.get(move) or ("execute_bash", {"command": COMMANDS[move]})
        return core.action_for(tool, **arguments)

    record = run_episode(env, wild, **job)
    record.terms = dict(Counter(planned))
    return record


def footprint(scratch):
    family = [processes.look_up(os.getpid()), *processes.descendants(os.getpid())]
    descriptors = 0
    for process in family:
        with suppress(OSError):
            descriptors += len(os.listdir(f"/proc/{process.pid}/fd"))
    return {
        "MB": sum(process.proportional_bytes() for process in family) / 1e6,
        "own MB": family[0].proportional_bytes() / 1e6,
        "descriptors": descriptors,
        "processes": len(family),
        "folders": len(os.listdir(scratch)),
        "disk kB": bytes_under(scratch) / 1e3,
    }


def bytes_under(scratch):
    total = 0
    for folder, _, names in os.walk(scratch):
        for name in (".", *names):
            with suppress(OSError):
                total += os.lstat(f"{folder}/{name}").st_blocks * 512
    return total


def soak(episodes, concurrency, sandbox, sample_seconds=2.0):
    """Returns what happened, the median footprint in each tenth, and what was left at the end."""
    with tempfile.TemporaryDirectory() as folder:
        tasks, scratch = Path(folder, "tasks"), Path(folder, "scratch")
        task_ids = write_tasks(tasks, min(episodes, TASKS))
        scratch.mkdir()
        names = [harness.name for harness in harness_set("train")]
        pairs = zip(cycle(task_ids), cycle(names))
        jobs = (Job(*next(pairs), seed) for seed in range(episodes))
        counts, samples, stop = Counter(), [[] for _ in range(10)], threading.Event()

        def sample():
            while not stop.wait(sample_seconds):
                samples[min(9, 10 * counts["episodes"] // episodes)].append(footprint(scratch))

        before, sampler = footprint(scratch), threading.Thread(target=sample)
        usual, tempfile.tempdir = tempfile.tempdir, str(scratch)
        sampler.start()
        try:
            arguments = {"tasks": str(tasks), "sandbox": sandbox, "limits": LIMITS}
            for record in collect(
                "HarnessScaled-ClawGym-v0",
                None,
                jobs,
                env_kwargs=arguments,
                concurrency=concurrency,
                play=play_wildly,
            ):
                counts.update(record.terms, episodes=1, steps=len(record.steps))
                counts[f"score {record.score}"] += 1
                if record.error or record.detail:
                    counts[f"problem: {record.error or record.detail}"] += 1
        finally:
            stop.set()
            sampler.join()
            tempfile.tempdir = usual
        after = footprint(scratch)
    tenths = [
        {key: round(statistics.median(each[key] for each in tenth)) for key in before}
        for tenth in samples
        if tenth
    ]
    left = {key: after[key] - before[key] for key in ("descriptors", "processes", "folders")}
    return counts, tenths, left


def write_tasks(folder, count):
    """Each has text of its own, so that anything kept for each task shows as growth."""
    task_ids = [f"task_{number:04}" for number in range(count)]
    for task_id in task_ids:
        query = f"Write 42 to answer. {task_id * 100}"
        (folder / task_id / "reward").mkdir(parents=True)
        (folder / task_id / "data_entry.json").write_text(json.dumps({"user_query": query}))
        (folder / task_id / "reward/reward.sh").write_text(CHECKER)
    return task_ids


def grown(tenths):
    """The measures that rose by more than noise from the first tenth to the last."""
    first, last = tenths[0], tenths[-1]
    return [key for key in HELD_FLAT if last[key] > MOST_GROWTH * first[key]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=38_400)
    parser.add_argument("--concurrency", type=int, default=128)
    parser.add_argument("--sandbox", default="auto")
    flags, started = parser.parse_args(), time.monotonic()
    counts, tenths, left = soak(flags.episodes, flags.concurrency, flags.sandbox)
    print(f"{time.monotonic() - started:.0f} s", json.dumps(dict(sorted(counts.items())), indent=1))
    for number, tenth in enumerate(tenths, 1):
        print(f"tenth {number:2}", tenth)
    print("left at the end", left)
    print("grown", grown(tenths))
    sys.exit(counts["score None"] > 0 or any(left.values()) or any(grown(tenths)))
