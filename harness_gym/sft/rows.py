"""Turns an episode into rows that TRL's `SFTTrainer` reads."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from harness_gym.policies import TokenTrail
from harness_gym.policies.messages import for_template
from harness_gym.rollouts import EpisodeRecord
from harness_gym.storage import formats
from harness_space.calls import Message
from harness_space.errors import UsageError, suggestion

LAYOUTS = ("segment", "step", "messages")
NO_LOSS = -100
_CONTROL_TOKEN = re.compile(
    r"<[|\uff5c][^\s<>]{1,40}>|<(?:start_of_turn|end_of_turn|eos)>|</s>|\[/?INST\]"
)


@dataclass
class _Stretch:
    """The replies from `messages[start]` on are trained."""

    start: int
    tools: list[dict[str, Any]]
    messages: list[Message] = field(default_factory=list)
    input_ids: list[int] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)


def chat_rows(
    record: EpisodeRecord, layout: str = "segment", tokenizer: Any = None
) -> list[dict[str, Any]]:
    """Turns an episode into rows for supervised fine-tuning.

    Args:
        record: The episode.
        layout: `"segment"` gives a row for each stretch between compactions or changes of tools,
            and `"step"` one for each reply; in both, each reply is in exactly one `completion`.
            `"messages"` is `"segment"` with prompt and completion joined, so the turns that a
            compaction keeps are in two rows.
        tokenizer: That of the model to train. Each row then also has `input_ids` and `labels`,
            which TRL takes as they are, and ends wherever the chat template rewrites a turn.

    Returns:
        The rows. Their `tools` is JSON text, since a table would merge the schemas of different
        harnesses.

    Raises:
        UsageError: If there is no `tokenizer`, and TRL would train on other text than was played.
            The `"messages"` layout is for other tools, and is never refused.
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
    for stretch in _stretches(record, layout != "step", tokenizer):
        messages = for_template(stretch.messages)
        start = len(for_template(stretch.messages[: stretch.start]))
        row: dict[str, Any] = {"prompt": messages[:start], "completion": messages[start:]}
        tools = json.dumps(stretch.tools, ensure_ascii=False)
        if layout == "messages":
            row = {"messages": messages}
        if tokenizer is not None:
            row |= {"input_ids": stretch.input_ids, "labels": stretch.labels}
        elif layout != "messages" and (loss := next(_losses([messages, tools]), "")):
            raise UsageError(
                f"{record.task} under {record.harness} holds {loss}. Name the model to train with "
                "--model (in Python, tokenizer=), so that the rows hold its tokens"
            )
        rows.append({**row, "tools": tools, **about})
    return rows


def check_layout(layout: str) -> None:
    if layout not in LAYOUTS:
        raise UsageError(f"there is no layout {layout!r}. {suggestion(layout, LAYOUTS)}")


def _stretches(record: EpisodeRecord, may_merge: bool, tokenizer: Any) -> list[_Stretch]:
    trail = None if tokenizer is None else TokenTrail(tokenizer)
    stretches: list[_Stretch] = []
    for step, prompt, tools in zip(
        record.steps, record.prompts(), record.tools_shown(), strict=True
    ):
        if step.phase == "side":
            continue
        prompt_ids = trail.prompt_ids({"messages": prompt, "tools": tools}) if trail else []
        reply_ids = trail.reply_ids(step.reply) if trail else []
        extended = (
            each
            for each in reversed(stretches if may_merge else [])
            if prompt[: len(each.messages)] == each.messages
            and prompt_ids[: len(each.input_ids)] == each.input_ids
            and tools == each.tools
        )
        if (last := next(extended, None)) is None:
            stretches.append(last := _Stretch(len(prompt), tools))
        last.labels += [NO_LOSS] * (len(prompt_ids) - len(last.labels)) + reply_ids
        last.messages, last.input_ids = [*prompt, step.reply], prompt_ids + reply_ids
    return stretches


def _losses(value: Any) -> Iterator[str]:
    """What would not survive being loaded by `datasets` and tokenized by a trainer."""
    if isinstance(value, dict) and value.get("role") == "tool" and "tool_response>" in str(value):
        yield "a <tool_response> tag in a result, which a trainer may take for a control token"
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _losses(item)
    elif isinstance(value, str) and (found := _CONTROL_TOKEN.search(value)):
        yield f"the text {found[0]}, which a trainer may take for a control token"
    elif isinstance(value, int | float) and (value % 1 or abs(value) >= 1e15):
        yield f"the number {value}, whose digits the datasets library may change"
