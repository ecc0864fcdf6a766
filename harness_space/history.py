"""The messages that the policy sees now, and how they are cut back."""

import marshal
from itertools import pairwise

from harness_space.calls import Message
from harness_space.reply import text_of

_Entry = Message | tuple[Message, Message] | bytes


class History:
    """The opening always stays. What follows is cut only where an acting turn begins."""

    def __init__(self, opening: list[Message]) -> None:
        self.segment = 0
        self._opening_length = len(opening)
        self._entries: list[_Entry] = list(opening)
        self._turn_starts: list[int] = []

    @property
    def turns_in_view(self) -> int:
        return len(self._turn_starts)

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, message: Message, begins_turn: bool = False) -> None:
        if begins_turn:
            self._turn_starts.append(len(self._entries))
        self._entries.append(_entry(message))

    def add_result(self, call_id: str, result: str) -> None:
        self._entries.append({"role": "tool", "tool_call_id": call_id, "content": result})

    def say(self, text: str) -> None:
        self._entries.append({"role": "user", "content": text})

    def compact(self, handover: str, keep: int, end: int) -> None:
        """Leaves the opening, the handover, and the last `keep` acting turns before `end`."""
        kept_starts = self._turn_starts[-keep:] if keep else []
        cut = kept_starts[0] if kept_starts else end
        kept = self._entries[cut:end]
        del self._entries[self._opening_length :]
        self.say(handover)
        self._turn_starts = [start - cut + len(self._entries) for start in kept_starts]
        self._entries += kept
        self.segment += 1

    def restart(self, text: str) -> None:
        """Leaves the system prompt and one new message from the user."""
        del self._entries[1:]
        self._turn_starts.clear()
        self.say(text)
        self.segment += 1

    def turn_sizes(self) -> list[int]:
        """The characters of text and arguments in each acting turn in view, with its results."""
        sizes = [_size(message) for message in self.messages()]
        bounds = [*self._turn_starts, len(sizes)]
        return [sum(sizes[start:end]) for start, end in pairwise(bounds)]

    def messages(self) -> list[Message]:
        """A copy that shares nothing mutable with the history."""
        copies = []
        for entry in self._entries:
            if isinstance(entry, dict):
                message = entry.copy()
            elif isinstance(entry, tuple):
                message, call = entry[0].copy(), entry[1].copy()
                call["function"] = call["function"].copy()
                message["tool_calls"] = [call]
            else:
                message = marshal.loads(entry)
            copies.append(message)
        return copies


def _entry(message: Message) -> _Entry:
    """Every step copies the whole history, so a message is kept in the form quickest to copy.

    That is itself if it is flat, a pair if all it nests is one ordinary call, and else marshalled.
    """
    nested = [value for value in message.values() if type(value) in (dict, list)]
    if not nested:
        return message
    calls = message.get("tool_calls")
    # A reply's calls always have an id, a type and a function, which has a name and arguments.
    if len(nested) == 1 and calls and len(calls) == 1:
        (call,) = calls
        if len(call) == 3 and len(call["function"]) == 2:
            return message, call
    return marshal.dumps(message)


def _size(message: Message) -> int:
    calls = message.get("tool_calls") or ()
    return len(text_of(message)) + sum(len(call["function"]["arguments"]) for call in calls)
