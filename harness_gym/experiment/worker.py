"""Takes one run from wherever it stands to its end. This happens in a worker's process."""

import gc
import os
import shutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness_gym.experiment.definition import WARM_START, ArmRun
from harness_gym.experiment.evaluate import policy_for, take_test
from harness_gym.experiment.run_state import STATE, RunState
from harness_gym.experiment.warm_start import warm_up
from harness_gym.rollouts import CollectionError
from harness_gym.storage.locks import locked
from harness_gym.training.launcher import processes_for, train_apart
from harness_gym.training.train import adapter_of, train_here
from harness_space import UsageError

LOG = "log.txt"


def make_warm_start(run: ArmRun) -> None:
    with _logged(Path(run.experiment.out, WARM_START)):
        warm_up(run)


def finish(run: ArmRun, processes: int | None, sharing: int) -> bool:
    """False if another process, here or on another machine, has the run."""
    with ExitStack() as held:
        try:
            held.enter_context(locked(run.folder / STATE))
        except UsageError:
            return False
        held.enter_context(_logged(run.folder))
        state = RunState.of(run)
        state.write(run)
        if run.is_trained and state.model is None:
            state.model = os.path.relpath(_train(run, processes), run.folder)
            state.write(run)
            # They are several times the model's size, and a finished run never resumes.
            for checkpoint in Path(run.recipe.out).glob("checkpoint-*"):
                shutil.rmtree(checkpoint)
            _free_memory()
        if state.tests_to_take(run):
            _test(run, state, sharing)
        return True


def _train(run: ArmRun, processes: int | None) -> Path:
    recipe = run.starting_recipe
    processes = (processes or processes_for(recipe)) if recipe.trainer != "verl" else 1
    # vLLM and Ray give a GPU back only when their process ends.
    if processes == 1 and recipe.trainer != "verl" and not recipe.settings.get("use_vllm"):
        return train_here(recipe)
    if train_apart(recipe, processes):
        raise CollectionError("training failed")
    model: Path = adapter_of(recipe).trained_model(recipe)
    return model


def _test(run: ArmRun, state: RunState, sharing: int) -> None:
    model = str(run.folder / state.model) if state.model else run.starting_recipe.model
    with policy_for(run, model, sharing) as policy:
        for name in state.tests_to_take(run):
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
