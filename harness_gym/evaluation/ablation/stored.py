"""Reads `ablation.json` back. The classes hold what the commands rely on, and only check it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from harness_gym.evaluation.ablation.result import RESULT, Result
from harness_gym.evaluation.folder import StoredRun
from harness_gym.storage import formats
from harness_gym.storage.json_files import read_stamped
from harness_gym.storage.json_input import validated
from harness_space import UsageError

_Figure = Annotated[float, Field(strict=True, allow_inf_nan=False)] | None


@dataclass
class _Change:
    estimate: _Figure
    low: _Figure
    high: _Figure


@dataclass
class _Part(_Change):
    name: str
    text: str
    significant: bool


@dataclass
class _Lean(_Change):
    outcome: Literal["confirmed", "unclear", "worse", "untested"]
    removed: list[str]
    restored: list[str]
    held_out_tasks: int
    tokens_saved_per_request: int
    tokens_saved_per_episode: _Figure
    share_of_tokens_saved: _Figure
    tokens_are_estimated: bool


@dataclass
class _Result:
    scripted: bool
    score: _Figure
    score_low: _Figure
    score_high: _Figure
    episodes: Annotated[int, Field(gt=0)]
    unscored: int
    tasks: int
    parts: Annotated[list[_Part], Field(min_length=1)]
    lean: _Lean | None
    notes: list[str]


def stored_result(run: StoredRun) -> Result | None:
    """None unless the run is an ablation, whose pooled score would mean nothing."""
    if not run.manifest.is_ablation:
        return None
    path = run.episodes.with_name(RESULT)
    if (result := read_stamped(path, formats.ABLATION)) is None:
        raise UsageError(f"the ablation in {path.parent} is unfinished; run it again")
    validated(result, _Result, path)
    return formats.ABLATION.stamped(result)
