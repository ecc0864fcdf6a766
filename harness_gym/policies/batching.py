"""Gathers the requests of many threads for one decoder, which has no thread of its own."""

import threading
from collections import deque
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(eq=False)
class Request:
    """One reply to sample. `ids` and `logprobs` grow until it `is_done`."""

    prompt_ids: list[int]
    max_tokens: int
    temperature: float
    top_p: float
    stop_ids: list[int]
    ids: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    is_done: bool = False
    error: BaseException | None = None
    woken: threading.Event = field(default_factory=threading.Event)

    def add(self, token: int, logprob: float) -> None:
        if not self.is_done:
            self.ids.append(token)
            self.logprobs.append(logprob)
            if token in self.stop_ids or len(self.ids) == self.max_tokens:
                self.finish()

    def finish(self, error: BaseException | None = None) -> None:
        self.error, self.is_done = error, True
        self.woken.set()


class Decoder(Protocol):
    def working(self, was_idle: bool) -> AbstractContextManager[None]:
        """Surrounds one thread's calls of `advance`."""

    def advance(self, waiting: deque[Request]) -> None:
        """Takes requests from the left of `waiting`, and adds tokens to those it has taken."""

    def drop_requests(self) -> None: ...


class Batcher:
    """One of the calling threads runs the decoder for all, and hands over when its reply is whole.

    So a lone caller does its own work, and no thread touches the model once all have returned.
    """

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._lock = threading.Lock()
        self._waiting: deque[Request] = deque()
        self._open: list[Request] = []
        self._leader: Request | None = None

    def complete(self, request: Request) -> None:
        try:
            with self._lock:
                self._open.append(request)
                self._waiting.append(request)
                if was_idle := self._leader is None:
                    self._leader = request
            if not was_idle:
                request.woken.wait()
            if not request.is_done:
                self._lead(request, was_idle)
        finally:
            self._leave(request)
        if request.error is not None:
            raise RuntimeError(f"its batch failed: {request.error!r}") from request.error

    def _lead(self, request: Request, was_idle: bool) -> None:
        try:
            with self._decoder.working(was_idle):
                while not request.is_done:
                    self._decoder.advance(self._waiting)
        except BaseException as error:
            self._decoder.drop_requests()
            with self._lock:
                for taken in set(self._open).difference(self._waiting):
                    if not taken.is_done:
                        taken.finish(error)
            raise

    def _leave(self, request: Request) -> None:
        with self._lock:
            # If its caller was interrupted, the decoder drops it at the next step.
            request.is_done = True
            self._open.remove(request)
            if self._leader is request:
                self._leader = next((each for each in self._open if not each.is_done), None)
                if self._leader is not None:
                    self._leader.woken.set()
                else:
                    self._waiting.clear()
                    self._decoder.drop_requests()
