"""What a run leaves to be watched: each step's figures, and some of its episodes."""

import os
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from harness_gym.report.curves import SAMPLED_EPISODES, Curves, Point
from harness_gym.report.rows import STEP, VALIDATION
from harness_gym.rollouts import EpisodeRecord
from harness_gym.rollouts.failure_limit import failure_in_words
from harness_gym.rollouts.record_file import encode
from harness_gym.rollouts.record_lines import parse, scan
from harness_gym.training.metrics import batch_metrics
from harness_space import Space

KEPT_EPISODES = 16


class EpisodeLog:
    """For the trainer's main process. `settings`, by whether it validates, go into each record."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        space: Space,
        keep: int = KEPT_EPISODES,
        settings: Mapping[bool, dict[str, Any]] | None = None,
        model: str = "",
    ) -> None:
        self._folder, self._space, self._keep = Path(folder), space, keep
        self._settings = settings or {}
        self._curves = Curves(model, space.name)
        self._has_begun = False

    def add(self, step: int, records: Sequence[EpisodeRecord], validation: bool = False) -> None:
        """`step` counts the updates so far, with the one that a training batch has just given."""
        if not self._has_begun:
            self._go_back_to(step, validation)
        with (self._folder / SAMPLED_EPISODES).open("ab") as file:
            for record in _spread_over_groups(records, self._keep):
                labels = {**record.labels, STEP: step, VALIDATION: validation}
                settings = self._settings.get(validation, {})
                file.write(encode(replace(record, labels=labels, settings=settings)))
        metrics = batch_metrics(records, self._space)
        self._curves.points.append(Point(step, validation, len(records), metrics))
        self._curves.write(self._folder)

    def _go_back_to(self, step: int, validation: bool) -> None:
        """A run resumes from a checkpoint, and what it had played after that no longer counts."""
        self._has_begun = True
        self._folder.mkdir(parents=True, exist_ok=True)
        if earlier := Curves.read(self._folder):
            self._curves.points.extend(
                point
                for point in earlier.points
                if (point.step, point.validation) < (step, validation)
            )
        path = self._folder / SAMPLED_EPISODES
        with path.open("a+b") as file:
            end = 0
            for line, record in scan(file, path, parse):
                if (record.labels[STEP], record.labels[VALIDATION]) >= (step, validation):
                    break
                end = line.end
            file.truncate(end)


def _spread_over_groups(records: Sequence[EpisodeRecord], count: int) -> list[EpisodeRecord]:
    """One of each group, then a second of each, and so on. Scores play no part in the choice."""
    groups = defaultdict(list)
    for record in records:
        groups[record.task, record.harness, record.seed].append(record)
    in_turn = chain.from_iterable(zip_longest(*groups.values()))
    return list(islice(filter(None, in_turn), count))


class NothingToLearn(RuntimeError):
    """No episode of a training batch gave a sample, so going on would only waste the run."""


def without_tokens(record: EpisodeRecord) -> EpisodeRecord:
    """A copy that is small enough to send between processes."""
    return replace(record, steps=[replace(step, sampling={}) for step in record.steps])


def report(records: Sequence[EpisodeRecord], space: Space, validation: bool) -> dict[str, float]:
    """Warns of each episode that cannot be trained on, and returns the batch's log entries."""
    losses = [loss for record in records if (loss := _why_lost(record))]
    for loss in dict.fromkeys(losses):
        warnings.warn(loss, stacklevel=2)
    if len(losses) == len(records) and not validation:
        raise NothingToLearn(f"none of the batch's episodes can be trained on. {losses[0]}")
    return {f"harness/{name}": value for name, value in batch_metrics(records, space).items()}


def _why_lost(record: EpisodeRecord) -> str:
    episode = f"{record.task} under {record.harness}"
    if record.reward is None:
        return f"{episode} is unscored and left out: {failure_in_words(record)}"
    return ""
