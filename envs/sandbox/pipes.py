"""The loop that feeds a confined program and collects its output, whichever backend runs it."""

import os
import select
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import IO

from harness_gym.envs.sandbox.errors import SandboxError
from harness_space.text import clip

CHUNK = 1 << 16
_LONGEST_CHARACTER = 4


class Capture:
    """Keeps both ends of a program's output, in bounded memory."""

    def __init__(self, chars: int, ceiling: int) -> None:
        """Keeps enough to show `chars` characters, and is full after `ceiling` bytes."""
        self.room = ceiling
        self._end_bytes = chars * _LONGEST_CHARACTER + 4096
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self.room -= len(data)
        self._kept += data
        if (excess := len(self._kept) - 2 * self._end_bytes) > 0:
            del self._kept[self._end_bytes : self._end_bytes + excess]
            self._dropped += excess

    def skip(self, count: int) -> None:
        """Counts bytes from the middle of the output, which were never fetched."""
        self.room -= count
        self._dropped += count

    @property
    def data(self) -> bytes:
        return bytes(self._kept)

    def text(self, chars: int, translate: Callable[[str], str]) -> str:
        return clip(translate(self._kept.decode(errors="replace")), chars, self._dropped)


class Pipes(ABC):
    """Our ends of a program's pipes, none of which may block. `Program` describes the methods."""

    def __init__(self, stdin: IO[bytes], readable: Iterable[int]) -> None:
        self._stdin, self._open = stdin, set(readable)
        self._is_finished = False

    @property
    @abstractmethod
    def has_ended(self) -> bool: ...

    @abstractmethod
    def drain(self, out: Capture, errors: Capture) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _watched(self, out: Capture | None, errors: Capture | None) -> set[int]:
        """The descriptors to wait for."""

    @abstractmethod
    def _receive(self, ready: Collection[int], out: Capture | None, errors: Capture | None) -> None:
        """Reads from these descriptors, and sets `_is_finished` once no status line can come."""

    @abstractmethod
    def _take_status(self, out: Capture | None) -> bytes | None:
        """The next status line, if all of it has come."""

    def exchange(
        self, data: bytes, seconds: float, out: Capture | None, errors: Capture | None
    ) -> tuple[str, bytes]:
        deadline, unsent, is_late = time.monotonic() + seconds, memoryview(data), False
        while (line := self._take_status(out)) is None:
            if any(sink and sink.room <= 0 for sink in (out, errors)):
                return "flood", b""
            if self._is_finished or is_late:
                return "ended" if self._is_finished or self.has_ended else "timeout", b""
            poller = select.poll()
            for descriptor in self._open & self._watched(out, errors):
                poller.register(descriptor, select.POLLIN)
            if unsent:
                poller.register(self._stdin, select.POLLOUT)
            # Polling even when late: this thread may have been kept waiting by others.
            wait = deadline - time.monotonic()
            is_late = wait <= 0
            ready = dict(poller.poll(min(max(wait, 0), 3600) * 1000))
            if unsent and self._stdin.fileno() in ready:
                try:
                    unsent = unsent[self._stdin.write(unsent[:CHUNK]) or 0 :]
                except BrokenPipeError:
                    unsent = unsent[:0]
            self._receive(ready, out, errors)
        return "status", line

    def _await_start(self, data: bytes, seconds: float, out: Capture | None) -> bytes:
        """The first status line, which tells a start that failed from a program that did."""
        try:
            event, line = self.exchange(data, seconds, out, None)
            if event != "status":
                said = out or Capture(1000, CHUNK)
                self.drain(said, said)
                cause = said.text(1000, str.strip) or "it gave no reason"
                raise SandboxError(f"the sandbox did not start: {cause}")
        except BaseException:
            self.close()
            raise
        return line

    def _read(self, descriptor: int, most_bytes: int = CHUNK) -> bytes:
        with suppress(BlockingIOError):
            if descriptor in self._open and (data := os.read(descriptor, most_bytes)):
                return data
            self._open.discard(descriptor)
        return b""
