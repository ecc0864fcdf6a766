"""Lays an env's tasks and their harnesses out over training steps."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_space import Harness, UsageError
from harness_space.errors import whole_number
from harness_space.hashing import stable_hash

Row = dict[str, Any]


class Schedule:
    """Says which task meets which harness at each training step.

    Iterating gives one row for each GRPO group: `step`, `task`, `source`, `harness`, `seed` and
    `hash`. A batch of tasks stays for K successive steps, one for each of its harnesses.

    Args:
        env: The env, which decides each task's harnesses. The schedule keeps no hold on it, and so
            outlives `close()`.
        steps: The number of training steps.
        tasks_per_step: The number of rows in each.
        seed: Sets the order of tasks and the rows' seeds.
    """

    def __init__(
        self, env: gym.Env[Any, Any], steps: int = 300, tasks_per_step: int = 16, seed: int = 0
    ) -> None:
        made = getattr(env, "unwrapped", None)
        if not isinstance(made, HarnessEnv):
            raise UsageError(
                f"a schedule needs one chat env, such as gym.make('HarnessScaled-ClawGym-v0'), "
                f"not {env!r}"
            )
        self.steps = whole_number("steps", steps, 1)
        self.tasks_per_step = whole_number("tasks_per_step", tasks_per_step, 1)
        self.seed = whole_number("seed", seed, 0)
        self._task_ids = made.task_ids
        self._source = made.family.source
        if self.tasks_per_step > len(self._task_ids):
            raise UsageError(
                f"a step cannot hold {self.tasks_per_step} different tasks: {self._source} has "
                f"{len(self._task_ids)}. Ask for fewer tasks per step."
            )
        self._assigner = made.assigner
        self._hash = made.row_hash
        self._has_draws = made.space.has_draws

    def __len__(self) -> int:
        return self.steps * self.tasks_per_step

    def __iter__(self) -> Iterator[Row]:
        return self.rows()

    def rows(self, start_step: int = 0, worker: int = 0, workers: int = 1) -> Iterator[Row]:
        """Selects rows, to resume a run or to share it among workers.

        Args:
            start_step: The first step to give.
            worker: This worker's number, from 0. Row n of the whole schedule is worker n %
                `workers`'s.
            workers: How many share the schedule.

        Returns:
            The rows, in order.
        """
        start_step = whole_number("start_step", start_step, 0)
        worker, workers = whole_number("worker", worker, 0), whole_number("workers", workers, 1)
        if start_step > self.steps:
            raise UsageError(f"start_step={start_step} is past the schedule's {self.steps} steps")
        if worker >= workers:
            raise UsageError(f"{workers} workers are numbered 0 to {workers - 1}, not {worker}")
        return self._rows(start_step, worker, workers)

    def dataset(self, start_step: int = 0, worker: int = 0, workers: int = 1) -> Any:
        """The same rows as a Hugging Face `Dataset`. Its order matters: do not shuffle it."""
        try:
            from datasets import Dataset
        except ImportError as error:
            raise UsageError(
                "a Dataset needs the datasets package: `pip install datasets`, or "
                '`pip install ".[trl]"` in a clone'
            ) from error
        return Dataset.from_list(list(self.rows(start_step, worker, workers)))

    def _rows(self, start_step: int, worker: int, workers: int) -> Iterator[Row]:
        k, width = self._assigner.k, self.tasks_per_step
        batches = islice(self._batches(), start_step // k, None)
        batch: list[tuple[str, tuple[Harness, ...]]] = []
        for step in range(start_step, self.steps):
            if step % k == 0 or not batch:
                batch = [(task, self._assigner(task)) for task in next(batches)]
            # With one seed, a task's harnesses are drawn alike in the components that they share.
            seeded_at = step - step % k if self._has_draws else step
            for task, harnesses in batch[(worker - step * width) % workers :: workers]:
                yield {
                    "step": step,
                    "task": task,
                    "source": self._source,
                    "harness": harnesses[step % k].name,
                    "seed": stable_hash("row", self.seed, seeded_at, task) % 2**31,
                    "hash": self._hash,
                }

    def _batches(self) -> Iterator[list[str]]:
        """Every task once an epoch, and none twice in a batch that spans two epochs."""
        width = self.tasks_per_step
        left_over: list[str] = []
        for epoch in count():
            order = self._shuffled(epoch)
            held = set(left_over)
            filling = list(islice((task for task in order if task not in held), width - len(held)))
            yield left_over + filling
            used = set(filling)
            order = [task for task in order if task not in used]
            whole = len(order) - len(order) % width
            for start in range(0, whole, width):
                yield order[start : start + width]
            left_over = order[whole:]

    def _shuffled(self, epoch: int) -> list[str]:
        # NumPy does not promise the same shuffle in every version, and a run may resume on another.
        prefix = f"order {self.seed} {epoch}"
        return sorted(self._task_ids, key=lambda task: stable_hash(prefix, task))
