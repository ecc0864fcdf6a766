"""An episode without its transcript: all that the statistics and the tables need."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from harness_gym.report.behaviour import behaviour_counts
from harness_gym.report.causes import cause_of
from harness_gym.report.transcripts import REMEMBERED, content_of, object_at
from harness_gym.rollouts import EpisodeRecord
from harness_gym.stats.means import means_by
from harness_space.text import clip

REFERENCE = "reference"
"""The label of an episode that was played under the base harness only to measure the gap."""
JUDGEMENT = "judgement"
"""The label that holds a judge's verdict: `{"model": ..., "scores": {behaviour: 0.2 to 1}}`."""
STEP, VALIDATION = "step", "validation"
"""The labels of an episode that was kept from training."""

_NOTE_CHARS = 500


@dataclass(frozen=True, slots=True)
class Row:
    """`score` is None if the episode is unscored. `run` is set only in a comparison.

    `labels` are those of the record that the CSV file has no other column for.
    """

    task: str
    harness: str
    score: float | None
    source: str = ""
    seed: int = 0
    end_reason: str = ""
    error: str = ""
    detail: str = ""
    final_message: str = ""
    turns: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    is_reference: bool = False
    logs_calls: bool = True
    counts: dict[str, int] = field(default_factory=dict)
    error_origin: str = ""
    judge: str = ""
    judged: dict[str, float] = field(default_factory=dict)
    draws: dict[str, str] = field(default_factory=dict)
    step: int | None = None
    is_validation: bool = False
    cause: str = ""
    remembered: dict[str, str] = field(default_factory=dict)
    run: str = ""
    labels: dict[str, str | float | None] = field(default_factory=dict)


def row_of(record: EpisodeRecord, run: str = "") -> Row:
    usages = [object_at(step.sampling, "usage") for step in record.steps]
    judgement = object_at(record.labels, JUDGEMENT)
    step = record.labels.get(STEP)
    return Row(
        task=record.task,
        harness=record.harness,
        score=record.score,
        source=record.source,
        seed=record.seed,
        end_reason=record.end_reason,
        error=clip(record.error, _NOTE_CHARS),
        detail=clip(record.detail, _NOTE_CHARS),
        final_message=clip(content_of(record.steps[-1].reply), _NOTE_CHARS) if record.steps else "",
        turns=record.turns,
        prompt_tokens=_total(usages, "prompt_tokens"),
        completion_tokens=_total(usages, "completion_tokens"),
        is_reference=record.labels.get(REFERENCE) is True,
        logs_calls=any(step.calls for step in record.steps),
        counts=behaviour_counts(record),
        error_origin=record.error_origin,
        judge=judgement.get("model", ""),
        judged=judgement.get("scores", {}),
        draws=record.draws,
        step=step if type(step) is int else None,
        is_validation=record.labels.get(VALIDATION) is True,
        cause=cause_of(record),
        remembered=object_at(record.labels, REMEMBERED),
        run=run,
        labels={
            str(name): _cell(value)
            for name, value in record.labels.items()
            if name not in (REFERENCE, JUDGEMENT, VALIDATION)
            and (name != STEP or type(step) is not int)
        },
    )


def _cell(value: object) -> str | float | None:
    if value is None or isinstance(value, int | float):
        return value
    return clip(value if isinstance(value, str) else json.dumps(value, default=str), _NOTE_CHARS)


def _total(usages: list[dict[str, Any]], key: str) -> int:
    return sum(usage[key] for usage in usages if isinstance(usage.get(key), int))


def with_distinct_tasks(rows: list[Row]) -> list[Row]:
    """Two sources may use one id for different tasks, which must not be pooled."""
    # An episode that failed before it had an env has no source.
    known = {(row.source, row.task) for row in rows if row.source}
    if len(known) == len({task for _, task in known}):
        return rows
    return [replace(row, task=f"{row.source}/{row.task}") for row in rows]


def task_scores(rows: list[Row]) -> dict[str, float]:
    """Each task's mean over its scored episodes."""
    return means_by((row.task, row.score) for row in rows if row.score is not None)
