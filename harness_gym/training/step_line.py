"""The line that is printed for each step of training, and for each validation."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import fmean

from harness_gym.rollouts import EpisodeRecord


class PhaseTimer:
    """Seconds by phase. Those of a phase within another count for the inner one alone."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        started, counted = time.perf_counter(), sum(self._seconds.values())
        yield
        inner = sum(self._seconds.values()) - counted
        self._seconds[name] += time.perf_counter() - started - inner

    def take(self) -> dict[str, float]:
        seconds, self._seconds = self._seconds, defaultdict(float)
        return seconds


def step_line(title: str, records: Sequence[EpisodeRecord], seconds: Mapping[str, float]) -> str:
    parts = [title]
    rewards = [record.reward for record in records if record.reward is not None]
    if rewards:
        parts.append(f"reward {fmean(rewards):.3f}")
    if unscored := len(records) - len(rewards):
        parts.append(f"{unscored} of {len(records)} unscored")
    groups = Counter((record.task, record.harness, record.seed) for record in records)
    if len(groups) < len(records):
        found = {(r.task, r.harness, r.seed, r.reward) for r in records if r.reward is not None}
        varied = sum(count > 1 for count in Counter(each[:3] for each in found).values())
        parts.append(f"{varied}/{len(groups)} groups differ")
    return "  ".join([*parts, *(f"{name} {each:.1f}s" for name, each in seconds.items())])
