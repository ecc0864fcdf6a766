"""Lets `AsyncVectorEnv` pass prompts between processes with its default arguments.

A prompt has no largest size, so each env gets a nameless file that grows, not a fixed array.
"""

import json
import os
import tempfile
import weakref
from collections.abc import Sequence
from multiprocessing.reduction import DupFd
from typing import Any

from gymnasium.vector.utils import (
    create_shared_memory,
    read_from_shared_memory,
    write_to_shared_memory,
)

from harness_gym.envs.core.chat_spaces import PromptSpace


class _Slot:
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
