"""Gives an experiment's unfinished runs to worker processes."""

import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from math import ceil
from multiprocessing import get_context, parent_process
from typing import NamedTuple

from harness_gym.experiment.definition import ArmRun
from harness_gym.experiment.evaluate import episodes_in
from harness_gym.experiment.run_state import RunState
from harness_gym.experiment.warm_start import needs_warm_start
from harness_gym.experiment.worker import finish, make_warm_start
from harness_gym.rollouts import CollectionError
from harness_gym.training.launcher import take_gpus, visible_gpus


class News(NamedTuple):
    text: str
    is_failure: bool = False


def episodes_left(runs: Sequence[ArmRun]) -> str:
    """In words. A training or a test that is partly done counts in full."""
    sizes = {name: episodes_in(test) for name, test in runs[0].experiment.tests.items()}
    training = testing = 0
    for run in runs:
        state = RunState.of(run)
        training += run.recipe.most_episodes if run.is_trained and state.model is None else 0
        testing += sum(size for name, size in sizes.items() if name not in state.scored_tests(run))
    return (
        f"Episodes to play: up to {training + testing:,} "
        f"({training:,} in training, and {testing:,} in tests)."
    )


def work_through(runs: Sequence[ArmRun], parallel: int, processes: int | None) -> Iterator[News]:
    """A run that fails does not hold up the rest, unless the mistake is the user's."""
    waiting = [run for run in runs if not RunState.of(run).is_finished(run)]
    if not waiting:
        return
    gpus = processes or max(_gpus_of(run) for run in waiting)
    if needs_warm_start(waiting[0]):
        yield News("The warm start has begun.")
        with _worker(1, 0) as worker:
            worker.submit(make_warm_start, waiting[0]).result()
    parallel = min(parallel, len(waiting))
    sharing = ceil(parallel / max(len(visible_gpus()) // (gpus or 1), 1))
    workers = [_worker(gpus, slot) for slot in range(parallel)]
    busy: dict[Future[bool], tuple[int, ArmRun]] = {}
    try:
        while waiting or busy:
            idle = set(range(parallel)) - {slot for slot, _ in busy.values()}
            for slot in sorted(idle)[: len(waiting)]:
                run = waiting.pop(0)
                busy[workers[slot].submit(finish, run, processes, sharing)] = slot, run
                yield News(f"{run}: begun, in {run.folder}")
            for done in wait(busy, return_when=FIRST_COMPLETED).done:
                slot, run = busy.pop(done)
                try:
                    yield News(f"{run}: {_scores(run) if done.result() else 'taken elsewhere'}")
                except (CollectionError, BrokenProcessPool) as error:
                    yield News(f"{run}: {error}", is_failure=True)
                    # Whatever went wrong may have left its process, or its GPU, unusable.
                    workers[slot].shutdown()
                    workers[slot] = _worker(gpus, slot)
    finally:
        for worker in workers:
            worker.shutdown()


def _gpus_of(run: ArmRun) -> int:
    """0 stands for all that there are."""
    recipe = run.recipe
    return recipe.hardware.gpus if recipe.hardware else int(recipe.trainer == "trl")


def _scores(run: ArmRun) -> str:
    tests = RunState.of(run).scored_tests(run)
    return ", ".join(f"{name} {100 * scored.score:.1f}" for name, scored in tests.items())


def _worker(gpus: int, slot: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"), _start_worker, (gpus, slot))


def _start_worker(gpus: int, slot: int) -> None:
    if gpus:
        take_gpus(gpus, slot)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """First as Ctrl-C would, so that a trainer or a server that it started is stopped too."""
    if parent := parent_process():
        parent.join()
        signal.raise_signal(signal.SIGINT)
        threading.Event().wait(30)
        os._exit(1)
