"""Takes one run from wherever it stands to its end. This happens in a worker's process."""

import gc
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness_gym.experiment.definition import WARM_START, ArmRun
from harness_gym.experiment.evaluate import policy_for, take_test, tests_to_take
from harness_gym.experiment.fairness import fair_arguments
from harness_gym.experiment.run_state import STATE, RunState
from harness_gym.experiment.warm_start import warm_up
from harness_gym.rollouts import CollectionError
from harness_gym.storage.locks import locked
from harness_gym.training.launcher import processes_for, train_apart
from harness_gym.training.resume import delete_checkpoints
from harness_gym.training.train import adapter_of, train_here
from harness_space import UsageError

LOG = "log.txt"
_PROGRESS = re.compile(rb"^(?:step[ :]\d|test ).{0,100}", re.MULTILINE)


def progress_in(folder: Path) -> str:
    """The last line of the folder's log that names a step or a test."""
    with suppress(OSError), (folder / LOG).open("rb") as log:
        log.seek(max(os.fstat(log.fileno()).st_size - 2**16, 0))
        if lines := _PROGRESS.findall(log.read()):
            return str(lines[-1].decode(errors="replace").strip())
    return "starting"


def make_warm_start(run: ArmRun, keep_scores: bool) -> None:
    with _logged(Path(run.experiment.out, WARM_START)):
        warm_up(run, keep_scores)


def finish(run: ArmRun, processes: int | None, sharing: int, keep_scores: bool = False) -> bool:
    """False if another process, here or on another machine, has the run."""
    with ExitStack() as held:
        try:
            held.enter_context(locked(run.folder / STATE))
        except UsageError:
            return False
        held.enter_context(_logged(run.folder))
        state = RunState.of(run)
        state.fair_arguments = fair_arguments(run)
        state.write(run)
        if run.is_trained and state.model is None:
            trained = _train(run, state, processes, keep_scores)
            state.model = os.path.relpath(trained, run.folder)
            state.write(run)
            delete_checkpoints(Path(run.recipe.out))
            _free_memory()
        _reuse_greedy_scores(run, state)
        if tests_to_take(run):
            _test(run, state, sharing)
        return True


def _train(run: ArmRun, state: RunState, processes: int | None, keep_scores: bool) -> Path:
    env = run.recipe.env.changed(state.fair_arguments)
    recipe = run.starting_recipe.model_copy(update={"env": env})
    processes = (processes or processes_for(recipe)) if recipe.trainer != "verl" else 1
    # vLLM and Ray give a GPU back only when their process ends.
    if processes == 1 and recipe.trainer != "verl" and not recipe.settings.get("use_vllm"):
        return train_here(recipe, keep_scores)
    if train_apart(recipe, processes, keep_scores):
        raise CollectionError("training failed")
    model: Path = adapter_of(recipe).trained_model(recipe)
    return model


def _reuse_greedy_scores(run: ArmRun, state: RunState) -> None:
    """With no training and no sampling, a seed changes nothing."""
    if run.seed and not run.is_trained and run.experiment.evaluation.temperature == 0:
        (first,) = run.experiment.runs_among([run.arm], [0])
        if not tests_to_take(first):
            state.tests |= RunState.of(first).scored_tests(first)
            state.write(run)


def _test(run: ArmRun, state: RunState, sharing: int) -> None:
    model = str(run.folder / state.model) if state.model else run.starting_recipe.model
    with policy_for(run, model, sharing) as policy:
        for name in tests_to_take(run):
            print(f"test {name}", flush=True)
            state.tests[name] = take_test(run, name, policy)
            state.write(run)


@contextmanager
def _logged(folder: Path) -> Iterator[None]:
    """All that this process and its children print goes to the folder's log from now on."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOG).open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(log.fileno(), stream.fileno())
    try:
        yield
    except Exception as error:
        traceback.print_exc()
        # Not every library's exception survives the trip to the main process.
        kind = UsageError if isinstance(error, UsageError) else CollectionError
        raise kind(f"{error} (see {folder / LOG})") from None
    finally:
        sys.stdout.flush()
        _free_memory()


def _free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
