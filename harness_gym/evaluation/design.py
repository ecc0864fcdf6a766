"""Decides which task meets which harness."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import ceil

import numpy as np

from harness_gym.report.effects import labels_in
from harness_gym.report.rows import REFERENCE
from harness_gym.rollouts import Job
from harness_gym.stats import smallest_effect
from harness_space import Harness, Space, UsageError
from harness_space.hashing import stable_hash
from orthogonal_designs import orthogonal_array

Choices = Sequence[tuple[str, tuple[int, ...]]]
"""Harnesses by name, each with its levels."""

# A task's first episode only pays for its intercept, so a small budget goes to fewer tasks.
_FEWEST_FOR_A_TASK = 6
_SINGLES_WEIGHT = 3


@dataclass(frozen=True)
class Design:
    """`base` names a harness to add for every task, only to measure the gap."""

    choices_for: Callable[[str], Choices]
    is_fixed: bool
    seed: int
    base: str | None = None

    def jobs(self, tasks: Iterable[str], runs: int) -> list[Job]:
        """Task by task, so that an unfinished run is still balanced."""
        tasks, jobs = list(tasks), []
        for run in range(runs):
            for task in tasks:
                jobs += [self._job(task, name, run) for name, _ in self.choices_for(task)]
                jobs += self._references([task], run)
        return jobs

    def jobs_within(self, tasks: Sequence[str], budget: int) -> list[Job]:
        """Exactly `budget` jobs: whole runs first, then a balanced part of one more."""
        size = len(self.choices_for(tasks[0]))
        with_base = size + bool(self.base)
        run, left = divmod(budget, len(tasks) * with_base)
        references = left // with_base if self.base else 0
        left -= references
        chosen = tasks if run else tasks[: max(ceil(left / size), left // _FEWEST_FOR_A_TASK)]
        jobs, balancer = self.jobs(tasks, run), _Balancer(self.is_fixed)
        for place, task in enumerate(chosen):
            count = left // len(chosen) + (place < left % len(chosen))
            names = balancer.pick(self.choices_for(task), count, stable_hash(self.seed, task))
            jobs += [self._job(task, name, run) for name in names]
        return jobs + self._references(chosen[:references], run)

    def _references(self, tasks: Sequence[str], run: int) -> list[Job]:
        if self.base is None:
            return []
        return [self._job(task, self.base, run, **{REFERENCE: True}) for task in tasks]

    def _job(self, task: str, harness: str, run: int, **labels: bool) -> Job:
        # A task's harnesses share a seed, so that the world's own noise cancels between them.
        seed = stable_hash("evaluation", self.seed, task, run) % 2**31
        return Job(task, harness, seed, {"run": run, **labels})


def shifted_design(space: Space, seed: int, with_base: bool) -> Design:
    """Each task gets the array plus a random vector of its own, modulo the levels.

    Any shift of the array is as balanced as the array. Over tasks, an interaction then leaks into
    a main effect as often one way as the other.
    """
    array, levels = orthogonal_array(space.levels), np.array(space.levels)

    def choices_for(task: str) -> Choices:
        shift = [stable_hash("shift", seed, task, at) % n for at, n in enumerate(space.levels)]
        return _choices(map(space.at, ((array + shift) % levels).tolist()))

    # An array that is the whole space already plays the base.
    is_added = with_base and len(array) < levels.prod()
    return Design(choices_for, False, seed, space.base.name if is_added else None)


def fixed_design(harnesses: Sequence[Harness], seed: int, with_base: bool) -> Design:
    base, choices = harnesses[0].space.base, _choices(harnesses)
    is_added = with_base and base not in harnesses
    return Design(lambda _: choices, True, seed, base.name if is_added else None)


def outside_design(names: Sequence[str], seed: int) -> Design:
    if not names or len(set(names)) < len(names):
        raise UsageError("name at least one outside harness, and each only once")
    choices = [(name, (at,)) for at, name in enumerate(names)]
    return Design(lambda _: choices, True, seed)


def smallest_effect_of(jobs: Sequence[Job], space: Space) -> float | None:
    """For the realization with the fewest episodes, or else between whole harnesses."""
    jobs = [job for job in jobs if not job.labels.get(REFERENCE)]
    tasks, harnesses = len({job.task for job in jobs}), Counter(job.harness for job in jobs)
    labels = labels_in(space, harnesses)
    counts = Counter(label for job in jobs for label in labels.get(job.harness, ()))
    played = [
        [counts[r.label] for r in c.realizations if counts[r.label]] for c in space.components
    ]
    varied = [own for own in played if len(own) > 1]
    changes = [len(own) - 1 for own in varied]
    if not varied or len(harnesses) <= sum(changes):
        return smallest_effect(min(harnesses.values()), min(harnesses.values()), tasks)
    pairs = sum(first * second for first, second in combinations(changes, 2))
    # Interactions share the correction, where there are harnesses enough to tell them apart.
    tests = sum(changes) + (pairs if len(harnesses) > sum(changes) + pairs else 0)
    scarcest = min(varied, key=min)
    return smallest_effect(scarcest[0], min(scarcest[1:]), tasks, tests)


def _choices(harnesses: Iterable[Harness]) -> Choices:
    return [(harness.name, harness.levels) for harness in harnesses]


class _Balancer:
    """Greedily evens out realizations, within each task and overall, and also their pairs."""

    def __init__(self, evens_harnesses: bool) -> None:
        self._evens_harnesses = evens_harnesses
        self._used: dict[object, int] = {}

    def pick(self, choices: Choices, count: int, seed: int) -> list[str]:
        used = self._used
        own: dict[object, int] = {}
        left = {
            name: (list(enumerate(levels)), list(combinations(enumerate(levels), 2)))
            for name, levels in sorted(choices, key=lambda choice: stable_hash(seed, choice[0]))
        }

        def cost(name: str) -> tuple[int, int]:
            singles, pairs = left[name]
            return (
                used.get(name, 0) if self._evens_harnesses else 0,
                _SINGLES_WEIGHT * sum(own.get(one, 0) + used.get(one, 0) for one in singles)
                + sum(used.get(pair, 0) for pair in pairs),
            )

        picked = []
        for _ in range(count):
            picked.append(name := min(left, key=cost))
            singles, pairs = left.pop(name)
            for key in (name, *singles, *pairs):
                own[key], used[key] = own.get(key, 0) + 1, used.get(key, 0) + 1
        return picked
