"""The order in which an env meets tasks and harnesses when `reset` does not pin them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from harness_space import Assigner, Harness


class TaskSampler:
    """Goes through the tasks in a seeded order, each under its harnesses in turn, without end.

    Where harnesses are drawn from the seed, a task's K episodes share the seed of the first, so
    that they differ only in the components in which their harnesses' names differ.
    """

    def __init__(self, task_ids: Sequence[str], assigner: Assigner, seed: int) -> None:
        self._task_ids = task_ids
        self._assigner = assigner
        self._seed = seed
        self._epoch = 0
        self._tasks_left: list[int] = []
        self._pairs_left: list[tuple[str, Harness]] = []
        self._visits: Counter[str] = Counter()
        self._walked_seed = seed
        self._visited_seeds: dict[str, int] = {}

    def next(
        self, task: str | None, harness: Harness | None, seed: int
    ) -> tuple[str, Harness, int]:
        """Fills in whichever of the two is not pinned, and gives the episode's seed."""
        if harness is not None:
            return self._next_task() if task is None else task, harness, seed
        if task is not None:
            place = self._visits[task] % self._assigner.k
            self._visits[task] += 1
            if place == 0:
                self._visited_seeds[task] = seed
            harness, first_seed = self._assigner(task)[place], self._visited_seeds[task]
        else:
            if not self._pairs_left:
                task, self._walked_seed = self._next_task(), seed
                self._pairs_left = [(task, each) for each in reversed(self._assigner(task))]
            (task, harness), first_seed = self._pairs_left.pop(), self._walked_seed
        return task, harness, first_seed if harness.space.has_draws else seed

    def _next_task(self) -> str:
        if not self._tasks_left:
            generator = np.random.default_rng([self._seed, self._epoch])
            self._tasks_left = generator.permutation(len(self._task_ids)).tolist()
            self._epoch += 1
        return self._task_ids[self._tasks_left.pop()]
