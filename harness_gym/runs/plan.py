"""What a study means to play, known before it writes or asks anything."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from harness_gym.rollouts import Job, run_episode
from harness_gym.rollouts.worker import Play
from harness_space import Space
from harness_space.hashing import stable_hash


@dataclass(frozen=True)
class Plan:
    """If some episodes depend on the results of others, `jobs` is a sample of them."""

    jobs: Sequence[Job]
    play: Play = run_episode
    at_most: int | None = None
    """Bounds the episodes, where `jobs` is a sample."""
    smallest_effect: Callable[[], float | None] | None = None
    """For the dry run of a study that compares things."""
    give_up_after: int | None = None
    """Unscored episodes in a row, for a study with few to lose."""
    harness_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For each harness from outside the space, what a resumed run must keep the same."""
    parts: Mapping[Path, Sequence[Job]] | None = None
    """For a study made of others, their files of episodes and the jobs for each."""
    space: Space | None = None
    """The env's, unless the study gives another."""
    left_out: int = 0
    """How many tasks the env dropped by default. `Study.make_plan` fills it in."""

    @property
    def episodes(self) -> int:
        return len(self.jobs) if self.at_most is None else self.at_most


def sample_tasks(tasks: Iterable[str], seed: int, limit: int | None) -> list[str]:
    """In a random order that depends on ids alone, so a larger limit keeps the earlier tasks."""
    return list(islice(sorted(tasks, key=lambda task: stable_hash("order", seed, task)), limit))
