"""Plays episodes side by side while one thread generates for all of them, a turn at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

Question = TypeVar("Question")
Answer = TypeVar("Answer")
Result = TypeVar("Result")


def play_in_rounds(
    episodes: Sequence[Callable[[Callable[[Question], Answer]], Result]],
    answer_all: Callable[[list[Question]], Sequence[Answer]],
    anyone_asks: Callable[[bool], bool] = bool,
) -> list[Result]:
    """Runs each episode in a thread, giving it a function to ask with. Results come in order.

    `answer_all` runs in the calling thread, once every unfinished episode is waiting. Generation is
    a collective operation among a trainer's processes, so each must take part in every round:
    `anyone_asks` turns whether this one has a question into whether any has.
    """
    events: SimpleQueue[tuple[int, Question, Future[Answer]] | None] = SimpleQueue()

    def ask(index: int, question: Question) -> Answer:
        answer: Future[Answer] = Future()
        events.put((index, question, answer))
        return answer.result()

    with ThreadPoolExecutor(max(len(episodes), 1), "episode") as pool:
        results = [pool.submit(episode, partial(ask, n)) for n, episode in enumerate(episodes)]
        for result in results:
            result.add_done_callback(lambda _: events.put(None))
        waiting: list[tuple[int, Question, Future[Answer]]] = []
        running = len(results)
        try:
            while True:
                waiting = []
                for _ in range(running):
                    if event := events.get():
                        waiting.append(event)
                waiting.sort(key=lambda event: event[0])
                running = len(waiting)
                if not anyone_asks(bool(waiting)):
                    break
                answers = answer_all([question for _, question, _ in waiting])
                for (_, _, future), answer in zip(waiting, answers, strict=True):
                    future.set_result(answer)
        except BaseException:
            # Every thread must be let go, or leaving the pool would wait for ever.
            for _, _, future in waiting:
                future.cancel()
            while not all(result.done() for result in results):
                if event := events.get():
                    event[2].cancel()
            raise
    return [result.result() for result in results]
