"""What both adapters do with a batch's records once it has been played."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from harness_gym.rollouts import EpisodeRecord
from harness_gym.rollouts.giving_up import failure_in_words
from harness_gym.training.metrics import batch_metrics
from harness_space import Space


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
