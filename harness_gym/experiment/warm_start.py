"""Teaches the model a family's own solutions, once, for every arm to start from."""

from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from harness_gym.experiment.definition import WARM_START, ArmRun, WarmStart
from harness_gym.experiment.run_state import STATE, warm_start_identity
from harness_gym.rollouts.run_store import RunStore
from harness_gym.rollouts.settings import differences
from harness_gym.schedule import Schedule
from harness_gym.sft import chat_rows
from harness_gym.sft.solutions import play_solution
from harness_gym.storage import formats
from harness_gym.storage.json_files import read_stamped, write_json
from harness_gym.storage.locks import locked
from harness_gym.training.plan import load_tokenizer
from harness_space import UsageError

_FROM_THE_RECIPE = ("use_cpu", "bf16", "fp16")


def needs_warm_start(run: ArmRun) -> bool:
    """Refuses one that was made with other settings."""
    identity, path = warm_start_identity(run), Path(run.experiment.out, WARM_START, STATE)
    earlier = identity and read_stamped(path, formats.EXPERIMENT_RUN)
    if identity and earlier:
        RunStore(path, lock=False).refuse_changes(differences(earlier["identity"], identity))
    return bool(identity and not earlier)


def warm_up(run: ArmRun) -> None:
    """If another machine is at it, this one waits."""
    start, folder = run.experiment.warm_start, Path(run.experiment.out, WARM_START)
    with locked(folder / STATE, wait=True):
        if start and needs_warm_start(run):
            _imitate(run, start, folder)
            state = {"identity": warm_start_identity(run), "model": "."}
            write_json(folder / STATE, formats.EXPERIMENT_RUN.stamped(state))


def demonstrations(start: WarmStart, tokenizer: Any) -> list[dict[str, Any]]:
    """Token rows of scripted episodes, each a task's solution under one of the env's harnesses."""
    rows = []
    with closing(start.env.make()) as env:
        for row in islice(Schedule(env, start.episodes, 1), start.episodes):
            record = play_solution(env, row["task"], row["harness"], row["seed"])
            if record.score != 1:
                raise UsageError(
                    f"warm_start: the solution of {record.task} does not score in full under "
                    f"{record.harness} ({record.error or record.end_reason}); see that "
                    "env.arguments leave it enough turns"
                )
            for each in chat_rows(record, tokenizer=tokenizer):
                rows.append({name: each[name] for name in ("input_ids", "labels")})
    return rows


def _imitate(run: ArmRun, start: WarmStart, folder: Path) -> None:
    from datasets import Dataset
    from trl import SFTConfig, SFTTrainer

    recipe = run.experiment.shared_recipe()
    defaults = {name: recipe.settings[name] for name in _FROM_THE_RECIPE if name in recipe.settings}
    defaults |= {"num_train_epochs": 1, "max_length": None, "save_strategy": "no"}
    fixed = {"output_dir": str(folder), "assistant_only_loss": False}
    try:
        config = SFTConfig(**defaults | start.settings | fixed)
    except (TypeError, ValueError) as error:
        raise UsageError(f"TRL refuses warm_start.settings: {error}") from error
    tokenizer = load_tokenizer(recipe)
    rows = Dataset.from_list(demonstrations(start, tokenizer))
    trainer = SFTTrainer(recipe.model, config, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()
