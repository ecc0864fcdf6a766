"""Times one epoch's schedule, from `gym.make` to the saved file, as the task set grows.

The floor is writing the same rows as JSON lines once they exist. The last two columns are in CPU
time.
"""

import json
import tempfile
import time
from contextlib import closing
from pathlib import Path

import gymnasium as gym

from harness_gym.schedule import Schedule, read_schedule
from harness_gym.schedule.files import save_rows

TASKS_PER_STEP = 16


def build(tasks: int, path: Path) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    start, cpu_start = time.perf_counter(), time.process_time()
    env = gym.make("HarnessScaled-ClawGym-v0", tasks=f"starter:{tasks}", sandbox="none")
    with closing(env):
        steps = 2 * -(-tasks // TASKS_PER_STEP)
        save_rows(Schedule(env, steps, TASKS_PER_STEP), path)
    return time.perf_counter() - start, time.process_time() - cpu_start


def floor(rows: list[dict[str, object]], path: Path) -> float:
    start = time.process_time()
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return time.process_time() - start


def main() -> None:
    print(f"{'tasks':>8} {'rows':>8} {'seconds':>8} {'CPU s':>8} {'us a task':>10} {'x floor':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "schedule.jsonl")
        build(TASKS_PER_STEP, path)  # Imports happen once, and are not what is measured.
        for tasks in (13_500, 33_750, 67_500, 135_000):
            seconds, cpu = build(tasks, path)
            rows = read_schedule(path)
            assert len({row["task"] for row in rows}) == tasks
            print(
                f"{tasks:8,} {len(rows):8,} {seconds:8.2f} {cpu:8.2f} {cpu / tasks * 1e6:10.1f} "
                f"{cpu / floor(rows, path):8.1f}"
            )


if __name__ == "__main__":
    main()
