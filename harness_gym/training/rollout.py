"""Plays a schedule's rows for a trainer."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar, cast

import gymnasium as gym

from harness_gym.envs.functions.shared_state import never_wait
from harness_gym.rollouts import ContextOverflow, EpisodeRecord, Job, Policy, run_episode
from harness_gym.rollouts.failure_limit import ScorerWatch
from harness_gym.rollouts.make_env import EnvSource, chat_core, check_env_source
from harness_gym.rollouts.worker import WorkerPool, WorkerSetup
from harness_gym.training.hook import EnvSetup
from harness_space.dialogue import Observation

MakeEnv = Callable[[], gym.Env[Any, Any]]
Question = TypeVar("Question")
Answer = TypeVar("Answer")
Result = TypeVar("Result")


class RowWorkers:
    """Any number of threads may play at once. After `close`, envs open again as needed."""

    def __init__(self, env: EnvSource, env_kwargs: Mapping[str, Any] | None = None) -> None:
        check_env_source(env)
        self.source = env, dict(env_kwargs or {})
        self._worker_setup = WorkerSetup(*self.source, cast(Policy, None), run_episode)
        self._workers = WorkerPool.of(self._worker_setup)
        self._scorer = ScorerWatch()

    def play(
        self, row: Mapping[str, Any], policy: Policy, setup: EnvSetup | None = None
    ) -> EpisodeRecord:
        has_replied = False

        def act(observation: Observation) -> Any:
            nonlocal has_replied
            try:
                reply, has_replied = policy(observation), True
            except ContextOverflow as overflow:
                if has_replied:
                    raise
                # One long task should cost a run that task, and not its hours so far.
                raise ValueError(f"its first prompt does not fit the model ({overflow})") from None
            return reply

        def play_row(env: gym.Env[Any, Any], _: Policy, **pins: Any) -> EpisodeRecord:
            chat_core(env, self.source[0]).check_row(row)
            if setup is not None:
                setup(env)
            return run_episode(env, act, **pins)

        record = self._workers.play(Job(row["task"], row["harness"], row["seed"]), play_row)
        self._scorer.note(record)
        return record

    def close(self) -> None:
        workers, self._workers = self._workers, WorkerPool.of(self._worker_setup)
        workers.close()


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

    with ThreadPoolExecutor(max(len(episodes), 1), "episode", initializer=never_wait) as pool:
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
