"""The first training stage: a teacher's won episodes as rows, and TRL's settings for them."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from harness_gym.envs.bpe.bank_file import replace_file
from harness_gym.envs.bpe.reward import is_won
from harness_gym.rollouts import EpisodeRecord, StepRecord
from harness_gym.schedule.files import save_rows
from harness_gym.sft import chat_rows
from harness_space import UsageError
from harness_space.hashing import stable_hash

RECIPE = Path(__file__).parents[1] / "training" / "recipes" / "sft" / "evoharness.yaml"
_UNREADABLE = ("format_error", "unknown_tool", "bad_arguments")


def export_sft(
    records: Iterable[EpisodeRecord],
    out: str | os.PathLike[str],
    *,
    held_out: float = 0.1,
    seed: int = 42,
) -> dict[str, tuple[int, int]]:
    """Writes the data and settings for the scratchpad's supervised stage.

    A row is one turn of a won episode, and an episode is wholly on one side. The split does not
    depend on the order of `records`.

    Args:
        records: A teacher's episodes.
        out: The folder that gets `data/` and `sft.yaml`.
        held_out: The share of episodes kept for validation.
        seed: Sets the split.

    Returns:
        For `train` and for `validation`, the numbers of episodes and of rows.
    """
    if not 0 <= held_out < 1:
        raise UsageError(f"held_out must be at least 0 and below 1, not {held_out!r}")
    episodes = []
    for record in records:
        if record.score is not None and is_won(record.score) and (rows := _rows(record)):
            replies = json.dumps([step.reply for step in record.steps], sort_keys=True)
            draw = stable_hash("split", seed, record.task, record.harness, record.seed, replies)
            episodes.append((draw, rows))
    if not episodes:
        raise UsageError("none of the episodes was won, so there is nothing to learn from")
    episodes.sort(key=lambda episode: episode[0])
    # Copies of one episode share a draw, and so a side.
    draws = list(dict.fromkeys(draw for draw, _ in episodes))
    kept_back = set(draws[: min(max(round(held_out * len(draws)), held_out > 0), len(draws) - 1)])
    folder, counts = Path(out).expanduser().absolute(), {}
    for part, is_kept_back in (("train", False), ("validation", True)):
        chosen = [rows for draw, rows in episodes if (draw in kept_back) == is_kept_back]
        file = folder / "data" / f"{part}.jsonl"
        counts[part] = len(chosen), save_rows((row for rows in chosen for row in rows), file)
        if not chosen:
            # The datasets library refuses an empty file.
            file.unlink()
    replace_file(folder / "sft.yaml", _settings(folder, validates=bool(kept_back)))
    return counts


def _rows(record: EpisodeRecord) -> list[dict[str, Any]]:
    pairs = zip(record.steps, chat_rows(record, "step"), strict=True)
    return [row for step, row in pairs if _is_well_formed(step)]


def _is_well_formed(step: StepRecord) -> bool:
    return not any(call.status in _UNREADABLE for call in step.calls)


def _settings(folder: Path, validates: bool) -> str:
    places = {"dataset_name": str(folder / "data"), "output_dir": str(folder / "model")}
    if validates:
        places |= {"dataset_test_split": "validation", "eval_strategy": "epoch"}
    return RECIPE.read_text(encoding="utf-8") + yaml.safe_dump(places, allow_unicode=True)
