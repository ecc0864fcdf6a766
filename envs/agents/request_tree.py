"""Knows the model's replies again in an agent's later requests, and which branch each extends."""

import json

from harness_space.calls import Message
from harness_space.parsing.reasoning import split_inline
from harness_space.parsing.reply import text_of


class RequestTree:
    """A sub-agent and its parent take turns, so a request may extend any earlier one.

    `segment` is the branch of the latest request. Messages are in the agent's own terms.
    """

    def __init__(self) -> None:
        self.segment = 0
        self._branches = 0
        self._asked: list[Message] = []
        self._restored: list[Message] = []
        self._paths = [0]
        self._tips: dict[int, int] = {}
        self._replies_at: dict[int, Message] = {}
        self._replies: dict[int, Message] = {}

    def enter(self, messages: list[Message]) -> list[Message]:
        """Takes a request. Gives its messages with each reply as the model wrote it."""
        # Most requests extend the last one, whose messages need no second look.
        known = len(self._asked) if messages[: len(self._asked)] == self._asked else 0
        paths, restored = self._paths[: known + 1], self._restored[:known]
        for message in messages[known:]:
            paths.append(path := hash((paths[-1], key := _key(message))))
            # By its place first, since two replies may differ only in their reasoning.
            restored.append(
                _restored(message, self._replies_at.get(path) or self._replies.get(key))
            )
        self._asked, self._paths, self._restored = messages, paths, restored
        tip = next((path for path in reversed(paths) if path in self._tips), None)
        if tip is None:
            self.segment, self._branches = self._branches, self._branches + 1
        else:
            self.segment = self._tips.pop(tip)
        return restored

    def add_reply(self, reply: Message) -> None:
        """To the latest request."""
        key = _key(reply)
        path = hash((self._paths[-1], key))
        self._tips[path], self._replies_at[path] = self.segment, reply
        self._replies.setdefault(key, reply)


def _key(message: Message) -> int:
    """The same however the message is serialised."""
    if calls := message.get("tool_calls"):
        return hash(tuple(call["id"] for call in calls))
    is_reply = message["role"] == "assistant"
    return hash((message["role"], _said(message) if is_reply else text_of(message)))


def _restored(message: Message, own: Message | None) -> Message:
    """What the agent has really changed, as when it shortens a long argument, stays changed."""
    if own is None or message["role"] != "assistant":
        return message
    calls = [
        {**call, "function": _restored_function(echo["function"], call["function"])}
        for echo, call in zip(
            *(each.get("tool_calls") or () for each in (message, own)), strict=True
        )
    ]
    if not calls:
        return own
    content = {} if _said(message) == _said(own) else {"content": message.get("content")}
    return {**own, **content, "tool_calls": calls}


def _restored_function(echo: Message, own: Message) -> Message:
    if echo == own:
        return own
    meant = _canonical(own["arguments"])
    # Each agent and protocol has a stand-in of its own for arguments that are not a JSON object.
    is_same = meant is None or meant == _canonical(echo.get("arguments") or "")
    return own if is_same and echo["name"] == own["name"] else echo


def _said(reply: Message) -> str:
    text = split_inline(text_of(reply))[1].strip()
    return _canonical(text) or text


def _canonical(text: str) -> str | None:
    """None unless it is a JSON object."""
    try:
        return json.dumps(json.loads(text), sort_keys=True) if text.lstrip()[:1] == "{" else None
    except (ValueError, RecursionError):
        return None
