"""Counts a run's episodes, and shows the count on standard error."""

import logging
import sys
import time
from collections import Counter
from functools import cache
from pathlib import Path

from harness_gym.rollouts.giving_up import failure_in_words, why_no_score
from harness_gym.rollouts.mishaps import count_mishaps
from harness_gym.rollouts.record import EpisodeRecord

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 30


class Counts:
    def __init__(self) -> None:
        self.episodes = self.unscored = self.tokens = 0
        self.end_reasons: Counter[str] = Counter()
        self.mishaps: Counter[str] = Counter()
        self._total_score = 0.0

    def add(self, record: EpisodeRecord) -> None:
        self.episodes += 1
        self.unscored += record.score is None
        self.end_reasons[record.end_reason] += 1
        self.mishaps.update(count_mishaps(record))
        self._total_score += record.score or 0.0
        for step in record.steps:
            if isinstance(usage := step.sampling.get("usage"), dict):
                counts = (usage.get("prompt_tokens"), usage.get("completion_tokens"))
                self.tokens += sum(count for count in counts if isinstance(count, int))

    @property
    def score(self) -> float | None:
        scored = self.episodes - self.unscored
        is_telling = scored and not why_no_score(self.episodes, self.unscored)
        return self._total_score / scored if is_telling else None

    def __str__(self) -> str:
        score = "no score" if self.score is None else f"mean score {self.score:.3f}"
        tokens = f", {self.tokens:,} tokens" if self.tokens else ""
        return f"{score}, {self.unscored} unscored{tokens}"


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

    def __init__(self, total: int | None) -> None:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        self._counts, self._total, self._last_line = Counts(), total, time.monotonic()
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        self._bar = Progress(
            *columns,
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task("starting", total=total)
        self._bar.start()

    def add(self, record: EpisodeRecord) -> None:
        counts = self._counts
        counts.add(record)
        self._bar.update(self._task, advance=1, description=str(counts))
        if self._bar.disable and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            of_total = f" of {self._total}" if self._total else ""
            print(f"{counts.episodes}{of_total} episodes: {counts}", file=sys.stderr, flush=True)

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()
