"""How many tokens a model read and wrote: by its server's count, or else by the text's length."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

from harness_gym.rollouts.loop import Sampled
from harness_gym.rollouts.record import EpisodeRecord
from harness_space.calls import Message
from harness_space.parsing.reply import text_of

CHARACTERS_PER_TOKEN = 4

Prices = tuple[float, float]
"""Dollars for a million tokens, read and written."""


@dataclass(frozen=True)
class Usage:
    read: int = 0
    written: int = 0
    is_estimated: bool = False

    @property
    def total(self) -> int:
        return self.read + self.written

    def __add__(self, other: "Usage") -> "Usage":
        is_estimated = self.is_estimated or other.is_estimated
        return Usage(self.read + other.read, self.written + other.written, is_estimated)

    def scaled(self, factor: float) -> "Usage":
        return Usage(round(self.read * factor), round(self.written * factor), self.is_estimated)

    def cost(self, prices: Prices) -> float:
        return (self.read * prices[0] + self.written * prices[1]) / 1e6

    def in_words(self, prices: Prices | None = None) -> str:
        words = f"{self.read:,} tokens read and {self.written:,} written"
        if prices is None:
            return words
        cost = self.cost(prices)
        return f"{words}, ${cost:,.{4 if 0 < cost < 0.1 else 2}f}"


def usage_of(record: EpisodeRecord) -> Usage:
    """A reply that came with no counts is charged by its length, and never passes as free."""
    read = written = 0
    is_estimated = False
    by_length: list[int] = []
    for number, step in enumerate(record.steps):
        prompt, reply = (reported_tokens(step.sampling, side) for side in ("prompt", "completion"))
        if not prompt:
            by_length = by_length or list(_prompts_by_length(record))
        read += prompt or by_length[number]
        written += reply or tokens_by_length([step.reply])
        is_estimated |= not (prompt and reply) or bool(step.sampling.get("tokens_estimated"))
    return Usage(read, written, is_estimated)


def usage_of_reply(prompt: Mapping[str, Any], answer: object) -> Usage:
    """For one request outside an episode, such as a judge's."""
    told, said = (answer.sampling, answer.action) if isinstance(answer, Sampled) else ({}, answer)
    read, written = (reported_tokens(told, side) for side in ("prompt", "completion"))
    return Usage(
        read or tokens_by_length(prompt["messages"]),
        written or tokens_by_length([{"content": str(said)}]),
        is_estimated=not (read and written),
    )


def _prompts_by_length(record: EpisodeRecord) -> Iterator[int]:
    """Measures each message once, though every later prompt repeats it."""
    tools, sizes = tokens_by_length((), record.tools), list[int]()
    for step in record.steps:
        tools = tools if step.tools is None else tokens_by_length((), step.tools)
        sizes[step.kept :] = [tokens_by_length([message]) for message in step.added]
        yield tools + sum(sizes)


def reported_tokens(sampling: Mapping[str, Any], side: str) -> int:
    """`side` is "prompt" or "completion". It is 0 if the policy gave no count."""
    usage = sampling.get("usage")

    def count(name: str) -> int:
        given: Any = usage.get(f"{name}_tokens") if isinstance(usage, Mapping) else None
        return max(0, int(given)) if hasattr(given, "__index__") else 0

    # A policy may pass on a server's own `usage`, whose total alone counts reasoning.
    has_rest = side == "completion" and count("prompt")
    return max(count(side), count("total") - count("prompt") if has_rest else 0)


def tokens_by_length(messages: Iterable[Message], tools: object = None) -> int:
    said = sum(len(text_of(each)) + _json_length(each.get("tool_calls")) for each in messages)
    return ceil((said + _json_length(tools)) / CHARACTERS_PER_TOKEN)


def _json_length(data: object) -> int:
    return len(json.dumps(data, ensure_ascii=False, default=str)) if data else 0
