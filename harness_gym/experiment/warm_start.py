"""Teaches the model a family's own solutions, once, for every arm to start from."""

from math import ceil
from pathlib import Path

from harness_gym.experiment.definition import WARM_START, ArmRun, Experiment, WarmStart
from harness_gym.experiment.fairness import facts_of
from harness_gym.experiment.run_state import STATE, warm_start_identity
from harness_gym.rollouts.run_store import RunStore
from harness_gym.rollouts.settings import differences
from harness_gym.storage import formats
from harness_gym.storage.json_files import read_stamped, write_json
from harness_gym.storage.locks import locked
from harness_gym.training.recipe import Recipe
from harness_gym.training.resume import delete_checkpoints
from harness_gym.training.train import train_here
from harness_space.errors import whole_number

_FROM_THE_RECIPE = ("use_cpu", "bf16", "fp16")


def needs_warm_start(run: ArmRun) -> bool:
    """Refuses one that was made with other settings."""
    identity, path = warm_start_identity(run), Path(run.experiment.out, WARM_START, STATE)
    earlier = identity and read_stamped(path, formats.EXPERIMENT_RUN)
    if identity and earlier:
        RunStore(path, lock=False).refuse_changes(differences(earlier["identity"], identity))
    return bool(identity and not earlier)


def warm_up(run: ArmRun, keep_scores: bool) -> None:
    """If another machine is at it, this one waits."""
    start, folder = run.experiment.warm_start, Path(run.experiment.out, WARM_START)
    with locked(folder / STATE, wait=True):
        if start and needs_warm_start(run):
            train_here(warm_start_recipe(run.experiment, start), keep_scores)
            state = {"identity": warm_start_identity(run), "model": "."}
            write_json(folder / STATE, formats.EXPERIMENT_RUN.stamped(state))
            delete_checkpoints(folder)


def warm_start_recipe(experiment: Experiment, start: WarmStart) -> Recipe:
    """`SFTConfig`'s own counts become the recipe's `steps` and `tasks_per_step`."""
    shared, settings = experiment.shared_recipe(), dict(start.settings)
    inherited = {key: shared.settings[key] for key in _FROM_THE_RECIPE if key in shared.settings}

    def count(name: str, default: int) -> int:
        return whole_number(f"warm_start.settings.{name}", settings.pop(name, default), 1)

    # A step cannot hold a task twice.
    tasks = facts_of(start.env).tasks
    at_once = min(count("per_device_train_batch_size", 8), tasks)
    width = at_once * min(count("gradient_accumulation_steps", 1), tasks // at_once)
    steps = count("max_steps", ceil(start.episodes * settings.pop("num_train_epochs", 1) / width))
    return Recipe(
        **shared.model_dump(include={"format", "model", "chat_template", "call_format", "tokens"}),
        trainer="sft",
        lora=start.lora,
        out=str(Path(experiment.out, WARM_START)),
        env=start.env,
        steps=steps,
        tasks_per_step=width,
        settings=inherited | settings | {"per_device_train_batch_size": at_once},
    )
