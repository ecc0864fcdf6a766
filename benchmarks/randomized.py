"""A randomized ALFWorld episode beside a fixed one, and memory over many draws.

    python benchmarks/randomized.py [--games FOLDER] [--episodes N] [--draws N]

Times are CPU time in `reset` and `step`. The sides take turns, each in an env of its own, and play
the same games, already loaded, with the same commands. Every randomized episode is a new draw,
except on the side where a group of episodes shares one, as in GRPO.
"""

import argparse
import gc
import os
import random
import time
from pathlib import Path

import gymnasium as gym

import harness_gym  # noqa: F401
from harness_gym.envs.alfworld import Expert

SIDES = {
    "the base harness": ("HarnessScaled-ALFWorld-v0", {"harnesses": "base"}),
    "the paper's 18": ("HarnessScaled-ALFWorld-v0", {}),
    "randomized": ("HarnessRandomized-ALFWorld-v0", {}),
    "in groups of 8": ("HarnessRandomized-ALFWorld-v0", {}),
}
FIXED, GROUPED, GROUP = "the paper's 18", "in groups of 8", 8
WARM_UP = 300


def wander(env, seed):
    """Fifty random commands, as an untrained policy would give."""
    rng = random.Random(seed)
    return lambda observation, info: env.action_for(
        "act", command=rng.choice(info["admissible_commands"])
    )


def solve(env, seed):
    expert = Expert(env)
    return lambda observation, info: expert(observation)


def episode_seconds(env, player, number, seed):
    task = env.task_ids[number % len(env.task_ids)]
    harness = env.harnesses[seed % len(env.harnesses)].name
    # The envs share their loaded games, so whichever side came first would pay for them all.
    env.family.open(task, seed).close()
    began = time.process_time()
    observation, info = env.reset(seed=seed, options={"task": task, "harness": harness})
    seconds, choose = time.process_time() - began, player(env, number)
    while not info["end_reason"]:
        is_summary = info["phase"] == "summarize"
        action = "I have been looking around." if is_summary else choose(observation, info)
        began = time.process_time()
        observation, *_, info = env.step(action)
        seconds += time.process_time() - began
    assert not info["error"], info["error"]
    return seconds, info["turn"]


def report_speed(games, episodes):
    envs = {side: gym.make(id, tasks=games, **more).unwrapped for side, (id, more) in SIDES.items()}
    for player in (wander, solve):
        seconds, turns = dict.fromkeys(envs, 0.0), 0
        for number in range(WARM_UP + episodes):
            for side, env in envs.items():
                # Seeds of its own, since the envs share their draws too.
                seed = 10**6 + number // GROUP if side == GROUPED else number
                taken, count = episode_seconds(env, player, number, seed)
                if number >= WARM_UP:
                    seconds[side] += taken
                    turns += count
        print(f"{player.__name__}: {turns / len(envs) / episodes:.0f} turns an episode")
        for side, total in seconds.items():
            print(f"  {side:18}{1e3 * total / episodes:6.2f} ms  {total / seconds[FIXED]:.2f}x")


def resident_mb():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def report_memory(games, draws):
    env, marks = gym.make("HarnessRandomized-ALFWorld-v0", tasks=games).unwrapped, []
    for seed in range(1, draws + 1):
        env.reset(seed=seed)
        env.step(env.action_for("act", command="look"))
        if seed % (draws // 5) == 0:
            marks.append(resident_mb())
            print(f"after {seed:,} draws: {marks[-1]:.1f} MB")
    if marks[-1] > 1.05 * marks[0]:
        raise SystemExit("memory grows with the number of draws")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--games", default="generated", help="a folder; default: generated games")
    parser.add_argument("--episodes", type=int, default=900)
    parser.add_argument("--draws", type=int, default=100_000)
    given = parser.parse_args()
    report_speed(given.games, given.episodes)
    if given.draws:
        report_memory(given.games, given.draws)
