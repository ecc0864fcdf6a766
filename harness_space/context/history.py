"""The messages that the policy sees now, and how they are cut back."""

import marshal
from itertools import pairwise

from harness_space.calls import Message
from harness_space.parsing.reasoning import inline, reasoning_field
from harness_space.parsing.reply import text_of


class History:
    """The opening always stays. What follows is cut only where an acting turn begins."""

    def __init__(self, opening: list[Message]) -> None:
        self.segment = 0
        self._opening_length = len(opening)
        self._messages = list(opening)
        self._turn_starts: list[int] = []
        # Every step copies the whole history, so the messages that need more than a shallow copy
        # are listed by place: those that nest just one ordinary call, and any others, marshalled.
        self._sole_calls: list[tuple[int, Message, Message]] = []
        self._marshalled: list[tuple[int, bytes]] = []

    @property
    def turns_in_view(self) -> int:
        return len(self._turn_starts)

    def __len__(self) -> int:
        return len(self._messages)

    def add(self, message: Message, begins_turn: bool = False) -> None:
        place = len(self._messages)
        if begins_turn:
            self._turn_starts.append(place)
        self._messages.append(message)
        for key, value in message.items():
            if type(value) is str or type(value) not in (dict, list):
                continue
            if key != "tool_calls" or not _is_one_ordinary_call(value):
                self._marshalled.append((place, marshal.dumps(message)))
                return
            self._sole_calls.append((place, value[0], value[0]["function"]))

    def add_result(self, call_id: str, result: str) -> None:
        self._messages.append({"role": "tool", "tool_call_id": call_id, "content": result})

    def say(self, text: str) -> None:
        self._messages.append({"role": "user", "content": text})

    def cue(self, text: str, role: str) -> None:
        """An `attached` cue ends the last message, which the policy has yet to see."""
        last = self._messages[-1]
        if role == "attached" and last["role"] != "assistant":
            self._messages[-1] = {**last, "content": f"{last['content']}\n\n{text}"}
        else:
            self.say(text)

    def compact(self, handover: str, keep: int, end: int) -> None:
        """Leaves the opening, the handover, and the last `keep` acting turns before `end`."""
        kept_starts = self._turn_starts[-keep:] if keep else []
        cut = kept_starts[0] if kept_starts else end
        kept = self._messages[cut:end]
        self._begin_segment(self._opening_length, handover)
        for place, message in enumerate(kept, cut):
            self.add(message, place in kept_starts)

    def restart(self, text: str) -> None:
        """Leaves the system prompt and one new message from the user."""
        self._begin_segment(1, text)

    def replace_system(self, text: str) -> None:
        """For a change of tools, after which a prompt no longer extends the last."""
        self._messages[0] = {"role": "system", "content": text}
        self.segment += 1

    def turn_sizes(self) -> list[int]:
        """The characters of reasoning, text, arguments and results in each acting turn in view."""
        sizes = [_size(message) for message in self._messages]
        bounds = [*self._turn_starts, len(sizes)]
        return [sum(sizes[start:end]) for start, end in pairwise(bounds)]

    def messages(self) -> list[Message]:
        """A copy that shares nothing mutable with the history."""
        copies = [message.copy() for message in self._messages]
        for place, original, function in self._sole_calls:
            call = original.copy()
            call["function"] = function.copy()
            copies[place]["tool_calls"] = [call]
        for place, marshalled in self._marshalled:
            copies[place] = marshal.loads(marshalled)
        return copies

    def _begin_segment(self, opening_length: int, text: str) -> None:
        del self._messages[opening_length:]
        self._turn_starts, self._sole_calls, self._marshalled = [], [], []
        self.say(text)
        self.segment += 1


def _is_one_ordinary_call(calls: list[Message]) -> bool:
    """`read_reply` gives each call an id, a type, and a function with a name and arguments."""
    return len(calls) == 1 and len(calls[0]) == 3 and len(calls[0]["function"]) == 2


def _size(message: Message) -> int:
    calls = message.get("tool_calls") or ()
    said = len(inline(reasoning_field(message))) + len(text_of(message))
    return said + sum(len(call["function"]["arguments"]) for call in calls)
