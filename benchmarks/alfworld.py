"""The native ALFWorld engine beside the real package, and the memory that it needs.

    python benchmarks/alfworld.py [--games FOLDER]

Speed needs the `alfworld` extra. Times are CPU time. The commands are a seeded random choice among
the admissible ones, and the time taken to choose them is left out.
"""

import argparse
import gc
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import gymnasium as gym

import harness_gym  # noqa: F401
from harness_gym.envs.alfworld import ALFWorld
from harness_gym.envs.alfworld.dataset import split_folder

ENV = "HarnessScaled-ALFWorld-v0"
TURNS = 50
UPSTREAM_GAMES = 12
ROUNDS = 3


class Stopwatch:
    def __init__(self):
        self.seconds, self.count = 0.0, 0

    def time(self, work, *arguments, count=1, **keywords):
        began = time.process_time()
        result = work(*arguments, **keywords)
        self.seconds += time.process_time() - began
        self.count += count
        return result

    @property
    def mean(self):
        return self.seconds / self.count


def random_commands(engine, seed):
    rng, commands = random.Random(seed), []
    while len(commands) < TURNS and not engine.won:
        commands.append(rng.choice(engine.admissible_commands))
        engine.step(commands[-1])
    return commands


def play_bare(engine, commands):
    return [(engine.step(each), engine.admissible_commands, engine.won) for each in commands]


def time_upstream(games, tasks):
    """Times the package as its users call it, and our engine on the same games and commands."""
    import textworld
    from alfworld.agents.environment.alfred_tw_env import AlfredDemangler

    family, resets, steps, bare = ALFWorld(games), Stopwatch(), Stopwatch(), Stopwatch()
    infos = textworld.EnvInfos(won=True, admissible_commands=True)
    paths = [str(games / task / "game.tw-pddl") for task in tasks]
    env = textworld.start(paths[-1], infos, wrappers=[AlfredDemangler()])
    for task, path in zip(tasks, paths, strict=True):
        commands = random_commands(family.start(task), task)
        resets.time(lambda path: (env.load(path), env.reset()), path)
        states = [steps.time(env.step, command)[0] for command in commands]
        for _ in range(50):
            ours = bare.time(play_bare, family.start(task), commands, count=len(commands))
        if ours != [(s["feedback"], s["admissible_commands"], s["won"]) for s in states]:
            raise SystemExit(f"the engines disagree on {task}")
    return resets.mean, steps.mean, bare.mean


def play_turns(env, info, rng, turns, watch):
    while not info["end_reason"] and info["turn"] < turns:
        if info["phase"] == "summarize":
            action = "I have been looking around."
        else:
            command = rng.choice(info["admissible_commands"])
            action = env.unwrapped.action_for("act", command=command)
        info = watch.time(env.step, action)[4]


def time_harnessed(games, tasks):
    """Each game is read from its file once, and then played again as the rest of a group would."""
    env, rng = gym.make(ENV, tasks=games), random.Random(0)
    harnesses = [harness.name for harness in env.unwrapped.harnesses]
    for harness in harnesses:
        info = env.reset(seed=0, options={"task": tasks[0], "harness": harness})[1]
        play_turns(env, info, rng, TURNS, Stopwatch())
    new, again, steps = Stopwatch(), Stopwatch(), Stopwatch()
    for number, task in enumerate(tasks[1:]):
        pins = {"task": task, "harness": harnesses[number % len(harnesses)]}
        play_turns(env, new.time(env.reset, seed=number, options=pins)[1], rng, TURNS, steps)
        again.time(env.reset, seed=number, options=pins)
    return new.mean, again.mean, steps.mean


def resident_mb():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def memory_of_live_envs(games):
    envs, rng = [gym.make(ENV, tasks=games) for _ in range(1000)], random.Random(0)
    for seed, env in enumerate(envs):
        play_turns(env, env.reset(seed=seed)[1], rng, TURNS - 1, Stopwatch())
    return resident_mb()


def memory_over_resets(games):
    env, rng, marks = gym.make(ENV, tasks=games), random.Random(0), {}
    env.reset(seed=0)
    for count in range(1, 10_001):
        play_turns(env, env.reset()[1], rng, 2, Stopwatch())
        if count in (2_000, 6_000, 10_000):
            marks[count] = resident_mb()
    return marks


def alone(work, *arguments):
    """In a new process, so that no cache is warm and no memory is another measurement's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def report_speed(games):
    tasks = list(ALFWorld(games).task_ids)
    random.Random(0).shuffle(tasks)
    # In turns, since a machine's speed drifts over the minutes that upstream takes.
    rounds = [
        alone(time_upstream, games, tasks[start:UPSTREAM_GAMES:ROUNDS])
        + alone(time_harnessed, games, tasks[:500])
        for start in range(ROUNDS)
    ]
    reset, step, bare, new, again, harnessed = map(fmean, zip(*rounds, strict=True))
    print(f"{'':44}{'ms':>10}{'faster by':>12}")
    print(f"{'alfworld: reset to a new game':44}{reset * 1e3:10.1f}")
    print(f"{'alfworld: step':44}{step * 1e3:10.1f}")
    for label, ours, theirs in (
        ("gym.make: reset to a new game", new, reset),
        ("gym.make: reset to a game played lately", again, reset),
        ("gym.make: step", harnessed, step),
        ("bare engine: step, with admissible commands", bare, step),
    ):
        print(f"{label:44}{ours * 1e3:10.4f}{theirs / ours:11,.0f}x")


def report(games):
    print(f"{len(ALFWorld(games).task_ids)} games, {TURNS} turns each, the 18 training harnesses")
    if find_spec("alfworld"):
        report_speed(games)
    else:
        print('speed is not measured without `pip install ".[alfworld]"`')
    print(
        f"1,000 live envs, {TURNS - 1} turns in: {alone(memory_of_live_envs, games):.0f} MB in all"
    )
    for count, megabytes in alone(memory_over_resets, games).items():
        print(f"after {count:,} resets: {megabytes:.1f} MB")


def write_generated(folder):
    games = ALFWorld("generated:300").games
    for task in games.ids:
        (folder / task).mkdir(parents=True)
        (folder / task / "game.tw-pddl").write_text(json.dumps(games.find(task).document()))
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--games", type=Path, help="default: alfworld:train, or generated games")
    games = parser.parse_args().games
    # This script has the package's name, and would hide it.
    sys.path.remove(str(Path(__file__).resolve().parent))
    if games or split_folder("train").is_dir():
        report((games or split_folder("train")).absolute())
    else:
        print("These are generated games, which are smaller than the official ones.")
        with tempfile.TemporaryDirectory() as folder:
            report(write_generated(Path(folder)))


if __name__ == "__main__":
    main()
