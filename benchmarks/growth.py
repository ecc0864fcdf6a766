"""How time and memory grow at ten times the tasks, turns, episodes and ablated tools.

Each line gives the larger size's cost over the smaller's, beside the growth of the work itself.
The policy is scripted.
"""

import json
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

import gymnasium as gym

from harness_gym import register_tasks
from harness_gym.envs.alfworld import ALFWorld
from harness_gym.evaluation import ablate
from harness_gym.rollouts import Job, collect


def open_tasks(count, folder):
    path = Path(folder, "tasks.jsonl")
    files = [{"file_path": "reward/check.py", "content": "print(0)\n" * 100}]
    with path.open("w") as file:
        for number in range(count):
            row = {"prompt": "Do it.", "input_files": files, "origin_template": f"id: t{number}"}
            print(json.dumps(row), file=file)

    def run():
        with gym.make("HarnessScaled-ClawGym-v0", tasks=path) as env:
            env.reset(seed=0)
        return count

    return run


def long_episode(harness):
    def prepare(turns, _):
        def run():
            """The work is the messages shown, since each observation is a whole prompt."""
            shown = 0
            with gym.make("HarnessScaled-ALFWorld-v0", tasks="generated:6", max_turns=turns) as env:
                _, info = env.reset(seed=0, options={"harness": harness})
                while not info["end_reason"]:
                    prompt, *_, info = env.step(env.unwrapped.action_for("act", command="look"))
                    shown += len(prompt["messages"])
            return shown

        return run

    return prepare


def recorded_episodes(turns, folder):
    task = ALFWorld("generated:6").task_ids[0]

    def run():
        records = collect(
            "HarnessScaled-ALFWorld-v0",
            lambda _: calling("act", command="look"),
            [Job(task, "S0T0O0C0W0", seed) for seed in range(2)],
            env_kwargs={"tasks": "generated:6", "max_turns": turns},
            out=Path(folder, "episodes.jsonl"),
            concurrency=1,
        )
        return sum(step.kept + len(step.added) for record in records for step in record.steps)

    return run


def ablation(tools, folder):
    """The work is the tools shown: each part has its episodes, and each of those shows the rest."""
    key = {"type": "string", "description": "The record's id, as a search gives it."}
    parameters = {"type": "object", "properties": {"key": key}, "required": ["key"]}
    about = {"description": "Show one record, with all of its fields.", "parameters": parameters}
    env = register_tasks(
        f"Tools{time.time_ns()}",
        [{"id": str(number), "prompt": "Look up the record."} for number in range(40)],
        tools=[{"name": f"show_{number}", **about} for number in range(tools)],
        handler=lambda name, arguments: "Found.",
        prompt="Use the tools.",
        score=lambda task, state, answer, calls: bool(calls),
    )

    def policy(prompt):
        return "Done." if prompt["messages"][2:] else calling("show_0", key="1")

    return lambda: tools * ablate(env, policy, out=folder, concurrency=1)["episodes"]


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": "call", "type": "function", "function": function}]
    return {"role": "assistant", "content": "", "tool_calls": calls}


def many_episodes(count, folder):
    task = ALFWorld("generated:6").task_ids[0]

    def run():
        records = collect(
            "HarnessScaled-ALFWorld-v0",
            lambda _: "Done.",
            (Job(task, "S1T1O1C1W1", seed) for seed in range(count)),
            env_kwargs={"tasks": "generated:6"},
            out=Path(folder, "episodes.jsonl"),
        )
        return sum(record.score is not None for record in records)

    return run


def cost(prepare, size):
    """Work, CPU seconds, peak bytes and stored bytes. Tracing is slow, so it has its own run."""
    times = []
    while sum(times) < 1:
        with tempfile.TemporaryDirectory() as folder:
            run = prepare(size, folder)
            started = time.process_time()
            work = run()
            times.append(time.process_time() - started)
            stored = sum(path.stat().st_size for path in Path(folder).glob("episodes.jsonl"))
    with tempfile.TemporaryDirectory() as folder:
        run = prepare(size, folder)
        tracemalloc.start()
        run()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return {"work": work, "time": median(times), "memory": peak, "records": stored}


if __name__ == "__main__":
    cases = {
        "tasks": (open_tasks, 13_500),
        "turns, whole history": (long_episode("S1T1O1C0W0"), 50),
        "turns, compacted": (long_episode("S1T1O1C1W0"), 50),
        "turns, whole history, recorded": (recorded_episodes, 50),
        "episodes": (many_episodes, 400),
        "tools in an ablation": (ablation, 5),
    }
    for name, (prepare, size) in cases.items():
        # Arguments choose the cases whose names begin so.
        if name.startswith(tuple(sys.argv[1:]) or ""):
            _, small, large = (cost(prepare, each) for each in (min(size, 10), size, 10 * size))
            growth = (f"{key} {large[key] / small[key]:.1f}x" for key in small if small[key])
            print(f"{size} -> {10 * size} {name}: {', '.join(growth)}", flush=True)
