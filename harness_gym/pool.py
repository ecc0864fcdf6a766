"""Things that are costly to make, such as envs and connections, each lent to one user at a time."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

T = TypeVar("T")


class Pool(Generic[T]):
    """It makes another whenever none is idle. Any number of threads may share it."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self.all: list[T] = []
        self.idle: list[T] = []

    def take(self) -> T:
        try:
            return self.idle.pop()
        except IndexError:
            self.all.append(made := self._make())
            return made

    def give_back(self, thing: T) -> None:
        self.idle.append(thing)

    @contextmanager
    def lent(self) -> Iterator[T]:
        thing = self.take()
        try:
            yield thing
        finally:
            self.give_back(thing)


def usable_cpus() -> int:
    """The cores that this process may run on, which a scheduler often holds below the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
