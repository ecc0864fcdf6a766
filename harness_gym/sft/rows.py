"""Turns an episode into rows that TRL's `SFTTrainer` reads."""

import json
from collections.abc import Iterator
from typing import Any

from harness_gym.policies.messages import for_template
from harness_gym.rollouts import EpisodeRecord
from harness_gym.storage import formats
from harness_space.calls import Message
from harness_space.errors import UsageError, suggestion

LAYOUTS = ("segment", "step", "messages")


def chat_rows(record: EpisodeRecord, layout: str = "segment") -> list[dict[str, Any]]:
    """Turns an episode into rows for supervised fine-tuning.

    Args:
        record: The episode.
        layout: `"segment"` gives a row for each stretch between compactions or changes of tools,
            and `"step"` one for each reply; in both, each reply is in exactly one `completion`.
            `"messages"` is `"segment"` with prompt and completion joined, so the turns that a
            compaction keeps are in two rows.

    Returns:
        The rows. Their `tools` is JSON text, since a table would merge the schemas of different
        harnesses.
    """
    check_layout(layout)
    about = {
        "task": record.task,
        "harness": record.harness,
        "score": record.score,
        "scripted_replies": sum(bool(step.sampling.get("scripted")) for step in record.steps),
        **formats.SFT_ROW.stamped({}),
    }
    rows = []
    for prompt, completion, tools in _stretches(record, may_merge=layout != "step"):
        own = {"tools": json.dumps(tools, ensure_ascii=False), **about}
        if layout == "messages":
            rows.append({"messages": for_template(prompt + completion), **own})
        else:
            halves = {"prompt": for_template(prompt), "completion": for_template(completion)}
            rows.append({**halves, **own})
    return rows


def check_layout(layout: str) -> None:
    if layout not in LAYOUTS:
        raise UsageError(f"there is no layout {layout!r}. {suggestion(layout, LAYOUTS)}")


def _stretches(
    record: EpisodeRecord, may_merge: bool
) -> Iterator[tuple[list[Message], list[Message], list[dict[str, Any]]]]:
    so_far: list[Message] = []
    start, tools = 0, record.tools
    for step, prompt in zip(record.steps, record.prompts(), strict=True):
        if not (may_merge and so_far and step.tools is None and prompt[: len(so_far)] == so_far):
            if so_far:
                yield so_far[:start], so_far[start:], tools
            start, tools = len(prompt), tools if step.tools is None else step.tools
        so_far = [*prompt, step.reply]
    if so_far:
        yield so_far[:start], so_far[start:], tools
