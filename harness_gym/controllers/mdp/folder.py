"""The folder that the three stages share: a buffer, controllers, and their evaluation."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from harness_gym.controllers import load_controller
from harness_gym.controllers.mdp.controller import MDPController
from harness_gym.controllers.mdp.training import ADVANTAGE_WEIGHTED, METHODS
from harness_gym.rollouts import EpisodeRecord, read_records
from harness_gym.rollouts.run_store import run_folder
from harness_space import UsageError


class StageFiles:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = run_folder(path)
        self.buffer = self.path / "buffer.jsonl"
        self.controllers = self.path / "controllers"

    def records(self) -> Iterator[EpisodeRecord]:
        if not self.buffer.is_file():
            raise UsageError(f"{self.buffer} does not exist; run `harness-gym mdp collect` first")
        return read_records(self.buffer)

    def first_scored(self) -> EpisodeRecord:
        for record in self.records():
            if record.score is not None:
                return record
        raise UsageError(f"{self.buffer} holds no scored episode")

    def replace_controllers(self, by_name: Mapping[str, MDPController]) -> None:
        """An earlier training's extra seeds and checkpoints would pass for part of this one."""
        for name, controller in by_name.items():
            controller.save(self.controllers / f"{name}.json")
        by_name[controller_name(ADVANTAGE_WEIGHTED, 0)].save(self.path / "controller.json")
        for path in self._controller_files():
            if path.stem not in by_name:
                path.unlink()

    def trained(self) -> list[MDPController]:
        if not (paths := self._controller_files()):
            raise UsageError(f"{self.controllers} holds none; run `harness-gym mdp train` first")
        controllers = []
        for path in paths:
            controller = load_controller(path, MDPController.kind)
            if not _is_ours(controller.training):
                raise UsageError(f"{path} was not written by `harness-gym mdp train`")
            controllers.append(controller)
        if any(c.training["buffer"] != controllers[0].training["buffer"] for c in controllers):
            raise UsageError(f"{self.controllers} mixes several trainings; train again")
        return controllers

    def _controller_files(self) -> list[Path]:
        """Files under other names are the user's own."""
        patterns = [f"{method}-seed*.json" for method in METHODS]
        paths = (path for pattern in patterns for path in self.controllers.glob(pattern))
        return sorted(path for path in paths if _is_numbered(path.stem))


def controller_name(method: str, seed: int, checkpoint: int | None = None) -> str:
    return f"{method}-seed{seed}" + ("" if checkpoint is None else f"-epoch{checkpoint}")


def _is_numbered(stem: str) -> bool:
    return stem.partition("-seed")[2].replace("-epoch", "", 1).isdecimal()


def _is_ours(training: Mapping[str, Any]) -> bool:
    losses, buffer = training.get("losses"), training.get("buffer")
    return (
        training.get("method") in METHODS
        and isinstance(training.get("seed"), int)
        and isinstance(losses, list)
        and all(isinstance(loss, float) for loss in losses)
        and len(losses) == training.get("epochs")
        and isinstance(buffer, dict)
        and {"episodes", "unscored", "rewards_vary"} <= buffer.keys()
        and isinstance(buffer.get("tasks"), list)
    )
