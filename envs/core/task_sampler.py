"""The order in which an env meets tasks and harnesses when `reset` does not pin them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from harness_space import Assigner, Harness


class TaskSampler:
    """Goes through the tasks in a seeded order, each under its harnesses in turn, without end."""

    def __init__(self, task_ids: Sequence[str], assigner: Assigner, seed: int) -> None:
        self._task_ids = task_ids
        self._assigner = assigner
        self._seed = seed
        self._epoch = 0
        self._tasks_left: list[int] = []
        self._pairs_left: list[tuple[str, Harness]] = []
        self._visits: Counter[str] = Counter()

    def next(self, task: str | None, harness: Harness | None) -> tuple[str, Harness]:
        """Fills in whichever of the two is not pinned."""
        if harness is not None:
            return self._next_task() if task is None else task, harness
        if task is not None:
            self._visits[task] += 1
            return task, self._assigner(task)[(self._visits[task] - 1) % self._assigner.k]
        if not self._pairs_left:
            task = self._next_task()
            self._pairs_left = [(task, each) for each in reversed(self._assigner(task))]
        return self._pairs_left.pop()

    def _next_task(self) -> str:
        if not self._tasks_left:
            generator = np.random.default_rng([self._seed, self._epoch])
            self._tasks_left = generator.permutation(len(self._task_ids)).tolist()
            self._epoch += 1
        return self._task_ids[self._tasks_left.pop()]
