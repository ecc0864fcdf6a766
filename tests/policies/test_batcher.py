"""Threads share one decoder, whatever becomes of each of them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from harness_gym.policies.batching import Batcher, Request


class Counting:
    """Counts up from each prompt's last token, once `gathered` requests have come."""

    def __init__(self, gathered, fails_at=None):
        self.running, self.widths, self.inside = [], [], threading.Lock()
        self.gathered, self.fails_at = gathered, fails_at

    def working(self, was_idle):
        return nullcontext()

    def drop_requests(self):
        self.running = []

    def advance(self, waiting):
        assert self.inside.acquire(blocking=False)
        try:
            self.running = [each for each in self.running if not each.is_done]
            while waiting or (not self.widths and len(self.running) < self.gathered):
                self.running += [waiting.popleft()] if waiting else []
            self.widths.append(len(self.running))
            if len(self.widths) == self.fails_at:
                raise MemoryError("no room")
            for each in self.running:
                each.add((each.ids or each.prompt_ids)[-1] + 1, 0.0)
        finally:
            self.inside.release()


def ask(batcher, start, most):
    batcher.complete(request := Request([start], most, 1.0, 1.0, [50]))
    return request.ids


def test_each_caller_gets_its_own_reply_from_shared_steps():
    batcher = Batcher(decoder := Counting(8))
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: ask(batcher, n, 1 + n % 7), range(49)))
    assert replies == [list(range(n + 1, min(n + 1 + n % 7, 50) + 1)) for n in range(49)]
    assert decoder.widths[0] == 8


def test_a_failed_step_fails_its_unfinished_requests_and_no_later_one():
    batcher = Batcher(Counting(3, fails_at=2))
    with ThreadPoolExecutor(3) as pool:
        short, *long = [pool.submit(ask, batcher, 0, most) for most in (1, 5, 5)]
    assert short.result() == [1]
    for future in long:
        with pytest.raises((MemoryError, RuntimeError), match="no room"):
            future.result()
    assert ask(batcher, 0, 2) == [1, 2]
