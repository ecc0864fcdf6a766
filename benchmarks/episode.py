"""A whole sandboxed episode, against the same copy, command and checker run bare.

Rounds alternate between the two, so that both meet the same load. With CLAWGYM_DATA set, the tasks
are the first of the real evaluation split; otherwise they are starter tasks.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym

import harness_gym  # noqa: F401
from harness_gym.envs.sandbox import WORKSPACE

COMMAND = "ls -R . | wc -l > count.txt"
PATH = f"{Path(sys.executable).parent}:/usr/bin:/bin"


def write_files(files, folder, workspace):
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        if file.content is not None:
            (folder / file.path).parent.mkdir(parents=True, exist_ok=True)
            content = file.content.replace(WORKSPACE.encode(), bytes(workspace))
            (folder / file.path).write_bytes(content)


def bare_episode(folder, workspace):
    started = time.perf_counter()
    shutil.copytree(folder / "inputs", workspace)
    run = {"capture_output": True, "check": True, "env": {"PATH": PATH}}
    subprocess.run(["bash", "-c", COMMAND], cwd=workspace, **run)
    shutil.copytree(folder / "reward", workspace / "reward")
    checker = subprocess.run(["bash", workspace / "reward/reward.sh"], cwd=folder, **run)
    shutil.rmtree(workspace)
    return time.perf_counter() - started, float(checker.stdout.split()[-1])


def sandboxed_episode(env, task):
    started = time.perf_counter()
    env.reset(seed=0, options={"task": task, "harness": "S1T1O1C1W0"})
    reset_seconds = time.perf_counter() - started
    env.step(env.unwrapped.action_for("execute_bash", command=COMMAND))
    _, score, terminated, _, info = env.step("Done.")
    assert terminated, info["error"]
    return time.perf_counter() - started, reset_seconds, score


def measure(backend, source, rounds):
    bare, sandboxed, resets = [], [], []
    with (
        gym.make("HarnessScaled-ClawGym-v0", tasks=source, sandbox=backend) as env,
        tempfile.TemporaryDirectory() as scratch,
    ):
        workspace = Path(scratch, "workspace")
        for task_id in env.unwrapped.task_ids[:rounds]:
            task, folder = env.unwrapped.family.tasks.load(task_id), Path(scratch, task_id)
            write_files(task.inputs, folder / "inputs", workspace)
            write_files(task.reward, folder / "reward", workspace)
            seconds, expected = bare_episode(folder, workspace)
            bare.append(seconds)
            seconds, reset_seconds, score = sandboxed_episode(env, task_id)
            assert score == expected, task_id
            sandboxed.append(seconds)
            resets.append(reset_seconds)
    bare_ms, sandboxed_ms, reset_ms = (
        1000 * statistics.median(s) for s in (bare, sandboxed, resets)
    )
    print(
        f"{backend:10}  episode {sandboxed_ms:5.1f} ms, bare {bare_ms:5.1f} ms: "
        f"{sandboxed_ms / bare_ms:.2f}x   reset {reset_ms:.1f} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    rounds = parser.parse_args().rounds
    source = "clawgym:eval" if os.environ.get("CLAWGYM_DATA") else "starter"
    print(f"Medians over {rounds} tasks of {source}")
    for backend in ("bubblewrap", "landlock"):
        measure(backend, source, rounds)
