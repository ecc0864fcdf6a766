"""How time and memory grow at ten times the tasks, the turns and the episodes.

Each line gives the larger size's cost over the smaller's, beside the growth of the work itself.
The policy is scripted.
"""

import json
import tempfile
import time
import tracemalloc
from pathlib import Path

import gymnasium as gym

from harness_gym.envs.alfworld import ALFWorld
from harness_gym.rollouts import Job, collect


def open_tasks(count, folder):
    path = Path(folder, f"{time.time_ns()}.jsonl")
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


def many_episodes(count, folder):
    task = ALFWorld("generated:6").task_ids[0]

    def run():
        records = collect(
            "HarnessScaled-ALFWorld-v0",
            lambda _: "Done.",
            (Job(task, "S1T1O1C1W1", seed) for seed in range(count)),
            env_kwargs={"tasks": "generated:6"},
            out=Path(folder, f"{time.time_ns()}.jsonl"),
        )
        return sum(record.score is not None for record in records)

    return run


def cost(prepare, size, folder):
    """Work, CPU seconds and peak bytes. Tracing memory is slow, so it gets a run of its own."""
    run = prepare(size, folder)
    started = time.process_time()
    work = run()
    seconds = time.process_time() - started
    run = prepare(size, folder)
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return work, seconds, peak


if __name__ == "__main__":
    cases = {
        "tasks": (open_tasks, 13_500),
        "turns, whole history": (long_episode("S1T1O1C0W0"), 50),
        "turns, compacted": (long_episode("S1T1O1C1W0"), 50),
        "episodes": (many_episodes, 400),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (prepare, size) in cases.items():
            prepare(10, folder)()
            small, large = (cost(prepare, each, folder) for each in (size, 10 * size))
            work, seconds, peak = (b / a for a, b in zip(small, large, strict=True))
            growth = f"work {work:.1f}x, time {seconds:.1f}x, memory {peak:.1f}x"
            print(f"{size} -> {10 * size} {name}: {growth}")
