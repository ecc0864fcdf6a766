"""When a run stops, and when it gives no score, because too many episodes have failed."""

import re
from collections.abc import Collection

from harness_gym.envs.core.failures import ORIGINS
from harness_gym.rollouts.jobs import CollectionError
from harness_gym.rollouts.record import EpisodeRecord
from harness_space import UsageError

USUAL_EPISODES = 32
_USUAL_TASKS = 3
# Once other tasks have been scored, these are more likely a few broken tasks than an outage.
_A_TASK_S_OWN = ("world", "checker")
_TASKS_THAT_ARE_NO_ACCIDENT = 25
_MOST_UNSCORED = 0.2
_SCORER_TRIALS = 20


class BrokenScorer(CollectionError, UsageError):
    """As a `UsageError` it stops a trainer too, which takes other exceptions for lost episodes."""


class ScorerWatch:
    """A scorer that fails on each of a run's first episodes has a bug, so its zeros are void."""

    def __init__(self) -> None:
        self.has_worked = False
        self._failures = 0
        self._last: EpisodeRecord | None = None

    def note(self, record: EpisodeRecord) -> None:
        """Once it has raised, it always does."""
        if record.scorer_failed and not self.has_worked:
            self._failures, self._last = self._failures + 1, record
        if self._last is not None and self._failures >= _SCORER_TRIALS:
            raise BrokenScorer(
                f"stopped, since scoring failed on each of the first {_SCORER_TRIALS} episodes, "
                "and none of them counts. Mend it so that it gives a wrong answer 0, and run "
                f"again. The last one said: {self._last.detail}\n\n{self._last.traceback}"
            )
        self.has_worked |= record.score is not None and not record.scorer_failed


class GiveUpRule:
    """Stops a run after `episodes` unscored ones in a row, unless a broken task could explain it.

    So they must span several of the run's `tasks`, or all of them. With `any_task`, one is enough.
    """

    def __init__(self, episodes: int, tasks: Collection[str] = (), any_task: bool = False) -> None:
        self._episodes, self._any_task = episodes, any_task
        self._fewest_tasks = 1 if any_task else min(_USUAL_TASKS, len(set(tasks)) or _USUAL_TASKS)
        self._in_a_row: list[str] = []
        self._last: EpisodeRecord | None = None
        self._has_scored = False

    @classmethod
    def usual(cls, concurrency: int, tasks: Collection[str]) -> "GiveUpRule":
        """One short outage fails every running episode, so it waits for twice as many."""
        return cls(max(USUAL_EPISODES, 2 * concurrency), tasks)

    def note(self, record: EpisodeRecord, failed_before: bool = False) -> None:
        """A task that failed in an earlier run too must not keep a rerun from the other tasks."""
        if record.score is not None:
            self._in_a_row, self._has_scored = [], True
        elif self._any_task or not (failed_before and record.error_origin in _A_TASK_S_OWN):
            self._in_a_row.append(record.task)
            self._last = record

    def check(self) -> None:
        last, tasks = self._last, self._fewest_tasks
        if last is None or len(self._in_a_row) < self._episodes:
            return
        if self._has_scored and last.error_origin in _A_TASK_S_OWN and not self._any_task:
            tasks = _TASKS_THAT_ARE_NO_ACCIDENT
        if len(set(self._in_a_row)) >= tasks:
            raise CollectionError(
                f"stopped after {len(self._in_a_row)} unscored episodes in a row; run again to "
                f"resume. The last one said: {failure_in_words(last)}"
            )


def failure_in_words(record: EpisodeRecord) -> str:
    origin = ORIGINS.get(record.error_origin)
    places = re.findall(r'^  File "(.*)", line (\d+), in (.*)$', record.traceback, re.MULTILINE)
    place = ", at {}:{}, in {}".format(*places[-1]) if places else ""
    return f"{record.error} (in {origin}{place})" if origin else record.error


def why_no_score(episodes: int, unscored: int) -> str:
    """Empty if few enough are unscored for the mean of the rest to stand for all."""
    if unscored <= _MOST_UNSCORED * episodes:
        return ""
    return (
        f"There is no overall score, since {unscored:,} of {episodes:,} episodes are unscored, "
        "and the rest may not be like them. Mend the cause, and run again to retry them."
    )
