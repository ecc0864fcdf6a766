"""A whole episode in a container, against the same work through plain `podman exec`.

Rounds alternate between the two, so that both meet the same load. HARNESS_GYM_IMAGE names the
image, as for any container sandbox.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import gymnasium as gym
from episode import COMMAND, write_files

import harness_gym  # noqa: F401
from harness_gym.envs.sandbox import WORKSPACE


def plain_episode(backend, folder, commands):
    def engine(*arguments):
        return subprocess.check_output([backend.engine.program, *arguments], text=True).strip()

    started = time.perf_counter()
    name = engine("run", "--detach", "--network", "none", backend.image.id, "sleep", "600")
    try:
        engine("cp", f"{folder}/inputs/root", f"{name}:/")
        for _ in range(commands):
            engine("exec", "--workdir", WORKSPACE, name, "bash", "-c", COMMAND)
        engine("cp", f"{folder}/reward", f"{name}:{WORKSPACE}/reward")
        printed = engine("exec", name, "bash", f"{WORKSPACE}/reward/reward.sh")
    finally:
        engine("rm", "--force", *["--time", "0"] * backend.engine.is_podman, name)
    return time.perf_counter() - started, float(printed.split()[-1])


def our_episode(env, task, commands):
    started = time.perf_counter()
    env.reset(seed=0, options={"task": task, "harness": "S1T1O1C0W0"})
    for _ in range(commands):
        env.step(env.unwrapped.action_for("execute_bash", command=COMMAND))
    _, score, terminated, _, info = env.step("Done.")
    assert terminated, info["error"]
    return time.perf_counter() - started, score


def measure(env, rounds, commands):
    family, plain, ours = env.unwrapped.family, [], []
    with tempfile.TemporaryDirectory() as scratch:
        for task_id in env.unwrapped.task_ids[:rounds]:
            task, folder = family.tasks.load(task_id), Path(scratch, task_id)
            write_files(task.inputs, folder / f"inputs{WORKSPACE}", Path(WORKSPACE))
            write_files(task.reward, folder / "reward", Path(WORKSPACE))
            seconds, expected = plain_episode(family.sandboxes.backend, folder, commands)
            plain.append(seconds)
            seconds, score = our_episode(env, task_id, commands)
            assert score == expected, task_id
            ours.append(seconds)
    plain_s, ours_s = statistics.median(plain), statistics.median(ours)
    print(f"{commands:2} commands: {ours_s:.2f} s, plain {plain_s:.2f} s: {ours_s / plain_s:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    print(f"Medians over {rounds} starter tasks")
    with gym.make("HarnessScaled-ClawGym-v0", tasks="starter", sandbox="container") as made:
        for count in (1, 10):
            measure(made, rounds, count)
