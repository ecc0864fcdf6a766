"""Gives an experiment's unfinished runs to worker processes."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from dataclasses import replace
from math import ceil
from multiprocessing import get_context, parent_process
from pathlib import Path
from typing import NamedTuple

from harness_gym.experiment.definition import WARM_START, ArmRun
from harness_gym.experiment.evaluate import TESTS, check_edits, episodes_in, tests_to_take
from harness_gym.experiment.run_state import STATE, RunState
from harness_gym.experiment.warm_start import needs_warm_start
from harness_gym.experiment.worker import LOG, finish, make_warm_start, progress_in
from harness_gym.rollouts import CollectionError
from harness_gym.rollouts.run_store import set_aside
from harness_gym.storage.locks import locked
from harness_gym.training.launcher import take_gpus, visible_gpus
from harness_space import UsageError

_SECONDS_BETWEEN_NEWS = 60


class News(NamedTuple):
    text: str
    is_failure: bool = False


def start_afresh(run: ArmRun) -> None:
    with locked(run.folder / STATE):
        own = [run.folder / name for name in (TESTS, LOG, STATE)]
        set_aside(run.folder, [Path(run.recipe.out), *own])


def check_scores(run: ArmRun, keep_scores: bool) -> None:
    """A finished test is never opened again, so an edit since would otherwise go unseen."""
    if not (run.folder / STATE).exists():
        return
    with ExitStack() as held:
        try:
            held.enter_context(locked(run.folder / STATE))
        except UsageError:
            # Whoever has the run has checked it.
            return
        state = RunState.of(run)
        for name in run.experiment.tests:
            mixed = check_edits(run, name, keep_scores)
            if name in state.tests and mixed and mixed != state.tests[name].mixed:
                state.tests[name] = replace(state.tests[name], mixed=mixed)
                state.write(run)


def episodes_left(runs: Sequence[ArmRun], fresh: bool = False) -> str:
    """In words. A training or a test that is partly done counts in full."""
    experiment = runs[0].experiment
    sizes = {name: episodes_in(experiment, test) for name, test in experiment.tests.items()}
    training = testing = 0
    for run in runs:
        state = RunState({}) if fresh else RunState.of(run)
        training += run.recipe.most_episodes if run.is_trained and state.model is None else 0
        scored = state.scored_tests(run)
        testing += sum(scored[name].unscored if name in scored else sizes[name] for name in sizes)
    return (
        f"Episodes to play: up to {training + testing:,} "
        f"({training:,} in training, and {testing:,} in tests)."
    )


def work_through(
    runs: Sequence[ArmRun], parallel: int, processes: int | None, keep_scores: bool = False
) -> Iterator[News]:
    """A run that fails does not hold up the rest, unless the mistake is the user's."""
    waiting = [run for run in runs if tests_to_take(run)]
    if not waiting:
        return
    gpus = processes or max(_gpus_of(run) for run in waiting)
    if needs_warm_start(waiting[0]):
        folder = Path(waiting[0].experiment.out, WARM_START)
        yield News(f"The warm start has begun; its log is {folder / LOG}")
        with _worker(1, 0, 1) as worker:
            warming = worker.submit(make_warm_start, waiting[0], keep_scores)
            while not wait([warming], _SECONDS_BETWEEN_NEWS).done:
                yield News(f"warm start: {progress_in(folder)}")
            warming.result()
    parallel = min(parallel, len(waiting))
    sharing = ceil(parallel / max(len(visible_gpus()) // (gpus or 1), 1))
    workers = [_worker(gpus, slot, parallel) for slot in range(parallel)]
    busy: dict[Future[bool], tuple[int, ArmRun]] = {}
    taken: list[ArmRun] = []
    try:
        while waiting or busy:
            idle = set(range(parallel)) - {slot for slot, _ in busy.values()}
            for slot in sorted(idle)[: len(waiting)]:
                run = waiting.pop(0)
                work = workers[slot].submit(finish, run, processes, sharing, keep_scores)
                busy[work] = slot, run
                yield News(f"{run}: begun; its log is {run.folder / LOG}")
            ended = wait(busy, _SECONDS_BETWEEN_NEWS, FIRST_COMPLETED).done
            if not ended:
                yield from (News(f"{run}: {progress_in(run.folder)}") for _, run in busy.values())
            for done in ended:
                slot, run = busy.pop(done)
                try:
                    if done.result():
                        yield News(f"{run}: {_scores(run)}")
                    else:
                        taken.append(run)
                except (CollectionError, BrokenProcessPool) as error:
                    yield News(f"{run}: {error}", is_failure=True)
                    # Whatever went wrong may have left its process, or its GPU, unusable.
                    workers[slot].shutdown()
                    workers[slot] = _worker(gpus, slot, parallel)
    finally:
        for worker in workers:
            worker.shutdown()
    for run in taken:
        if not RunState.of(run).is_finished(run):
            yield News(f"{run}: another process has it, and has not finished it", is_failure=True)


def _gpus_of(run: ArmRun) -> int:
    """0 stands for all that there are."""
    recipe = run.recipe
    return recipe.hardware.gpus if recipe.hardware else int(recipe.trainer != "verl")


def _scores(run: ArmRun) -> str:
    tests = RunState.of(run).scored_tests(run)
    return ", ".join(f"{name} {100 * scored.score:.1f}" for name, scored in tests.items())


def _worker(gpus: int, slot: int, parallel: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"), _start_worker, (gpus, slot, parallel))


def _start_worker(gpus: int, slot: int, parallel: int) -> None:
    if parallel > 1:
        # torch's threads spin while they wait, so more of them than cores is far slower.
        os.environ.setdefault("OMP_NUM_THREADS", str(max((os.cpu_count() or 1) // parallel, 1)))
    if gpus:
        take_gpus(gpus, slot)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """At once, so that a rerun finds the run free. Its trainer or its server ends with it."""
    if parent := parent_process():
        parent.join()
        os._exit(1)
