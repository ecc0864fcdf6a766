"""Gymnasium spaces for a chat prompt and a reply, and how `AsyncVectorEnv` passes prompts on."""

import json
import os
import tempfile
import weakref
from collections.abc import Sequence
from multiprocessing.reduction import DupFd
from typing import Any

from gymnasium import Space
from gymnasium.vector.utils import (
    create_shared_memory,
    read_from_shared_memory,
    write_to_shared_memory,
)

_WORDS = ("list", "the", "files", "café", "done", "42", "\n", "{", "}", "<tool_call>", "<think>")
_ROLES = ("system", "developer", "user", "assistant", "tool")
# An agent's request may say what kind of reply it takes.
REPLY_OPTIONS = ("tool_choice", "parallel_tool_calls", "response_format", "stop")


class _ChatSpace(Space[Any]):
    @property
    def is_np_flattenable(self) -> bool:
        return False

    def _random_text(self) -> str:
        return " ".join(self.np_random.choice(_WORDS, size=self.np_random.integers(1, 12)))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class PromptSpace(_ChatSpace):
    """`{"messages": [...], "tools": [...]}` in OpenAI's chat form, and any `REPLY_OPTIONS`."""

    def sample(self, mask: Any = None, probability: Any = None) -> dict[str, Any]:
        return {"messages": [{"role": "user", "content": self._random_text()}], "tools": []}

    def contains(self, x: Any) -> bool:
        return (
            isinstance(x, dict)
            and x.keys() - REPLY_OPTIONS == {"messages", "tools"}
            and isinstance(x["messages"], list)
            and isinstance(x["tools"], list)
            and all(isinstance(m, dict) and m.get("role") in _ROLES for m in x["messages"])
            and all(isinstance(tool, dict) and "function" in tool for tool in x["tools"])
        )


class ReplySpace(_ChatSpace):
    """An assistant message, as a dict or the OpenAI SDK's object, or raw text."""

    def sample(self, mask: Any = None, probability: Any = None) -> dict[str, Any]:
        return {"role": "assistant", "content": self._random_text()}

    def contains(self, x: Any) -> bool:
        if isinstance(x, dict):
            return x.get("role", "assistant") == "assistant" and bool(
                x.keys() & {"content", "tool_calls", "function_call", "message"}
            )
        message = getattr(x, "message", x)
        return isinstance(x, str) or getattr(message, "role", None) == "assistant"


class _Slot:
    """A prompt has no largest size, so each env gets a nameless file that grows."""

    def __init__(self, inherited: Any = None) -> None:
        if inherited is None:
            with tempfile.TemporaryFile() as file:
                self._fd = os.dup(file.fileno())
        else:
            self._fd = inherited.detach()
        weakref.finalize(self, os.close, self._fd)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Slot, (DupFd(self._fd),)

    def write(self, prompt: object) -> None:
        with open(self._fd, "wb", closefd=False) as file:
            file.seek(0)
            file.write(json.dumps(prompt).encode())
            file.truncate()

    def read(self) -> Any:
        return json.loads(os.pread(self._fd, os.fstat(self._fd).st_size, 0) or b"null")


class _LivePrompts(Sequence[Any]):
    """Gymnasium asks for the batch once, and hands out a deep copy of it after every step."""

    def __init__(self, slots: tuple[_Slot, ...]) -> None:
        self._slots = slots

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(slot.read() for slot in self._slots[index])
        return self._slots[index].read()

    def __deepcopy__(self, memo: object) -> Any:
        return self[:]


def register_shared_prompts() -> None:
    create_shared_memory.register(PromptSpace, _create)
    read_from_shared_memory.register(PromptSpace, _read)
    write_to_shared_memory.register(PromptSpace, _write)


def _create(space: PromptSpace, n: int = 1, ctx: Any = None) -> tuple[_Slot, ...]:
    return tuple(_Slot() for _ in range(n))


def _read(space: PromptSpace, shared_memory: tuple[_Slot, ...], n: int = 1) -> Any:
    return _LivePrompts(shared_memory)


def _write(space: PromptSpace, index: int, value: Any, shared_memory: tuple[_Slot, ...]) -> None:
    shared_memory[index].write(value)
