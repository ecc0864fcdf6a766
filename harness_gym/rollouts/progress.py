"""Counts a run's episodes, and shows the count on standard error."""

import logging
import sys
import time
from collections import Counter
from datetime import timedelta
from functools import cache
from pathlib import Path

from harness_gym.rollouts.budget import Spending
from harness_gym.rollouts.diagnostics import count_mishaps
from harness_gym.rollouts.failure_limit import failure_in_words, why_no_score
from harness_gym.rollouts.record import EpisodeRecord

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 30


class Counts:
    def __init__(self) -> None:
        self.episodes = self.unscored = 0
        self.end_reasons: Counter[str] = Counter()
        self.mishaps: Counter[str] = Counter()
        self._total_score = 0.0

    def add(self, record: EpisodeRecord) -> None:
        self.episodes += 1
        self.unscored += record.score is None
        self.end_reasons[record.end_reason] += 1
        self.mishaps.update(count_mishaps(record))
        self._total_score += record.score or 0.0

    @property
    def score(self) -> float | None:
        scored = self.episodes - self.unscored
        is_telling = scored and not why_no_score(self.episodes, self.unscored)
        return self._total_score / scored if is_telling else None

    def __str__(self) -> str:
        score = "no score" if self.score is None else f"mean score {self.score:.3f}"
        return f"{score}, {self.unscored} unscored"


def log_ending(record: EpisodeRecord) -> None:
    episode = f"{record.task} under {record.harness}"
    if record.score is None:
        _log.info("%s is unscored: %s\n%s", episode, failure_in_words(record), record.traceback)
    else:
        _log.debug("%s scored %g, and ended with %s", episode, record.score, record.end_reason)


@cache
def announce_resuming(path: Path) -> None:
    """Once, though a tuning or an evolution comes back to its file for every batch."""
    print(f"Resuming: episodes scored in {path} are not played again.", file=sys.stderr)


class ProgressDisplay:
    """A bar on a terminal. In a log, a line now and then."""

    def __init__(self, spending: Spending) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress

        self._spending, self._last_line = spending, time.monotonic()
        self._bar = Progress(
            BarColumn(bar_width=20),
            MofNCompleteColumn(),
            "{task.description}",
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task("", total=spending.planned, completed=spending.episodes)
        self._bar.start()

    def show(self, counts: object) -> None:
        """After each episode. `counts` says, as text, how they have gone."""
        spending = self._spending
        if not self._bar.disable:
            self._bar.update(
                self._task, completed=spending.episodes, description=self._status(counts)
            )
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            of_total = f" of {spending.planned}" if spending.planned else ""
            line = f"{spending.episodes}{of_total} episodes: {self._status(counts)}"
            print(line, file=sys.stderr, flush=True)

    def _status(self, counts: object) -> str:
        spending, parts = self._spending, [str(counts)]
        if spending.tokens:
            parts.append(f"{'about ' * spending.usage.is_estimated}{spending.tokens:,} tokens")
        if spending.prices is not None:
            parts.append(f"${spending.usage.cost(spending.prices):,.2f}")
        if (seconds := spending.seconds_left()) is not None:
            parts.append(f"{timedelta(seconds=round(seconds))} left")
        return ", ".join(parts)

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()
