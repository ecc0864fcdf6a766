"""The ClawGym family."""

import os

from harness_gym.envs.clawgym.sources import open_source
from harness_gym.envs.clawgym.world import ClawGymWorld
from harness_gym.envs.downloads import data_home
from harness_gym.envs.family import Runtime
from harness_gym.envs.sandbox import Sandboxes


class ClawGym:
    """`tasks` is `starter`, `clawgym:train`, `clawgym:eval`, a folder or a `.jsonl` file."""

    def __init__(self, tasks: str | os.PathLike[str] | None, runtime: Runtime) -> None:
        self.tasks = open_source(tasks)
        self.source, self.task_ids = self.tasks.name, self.tasks.ids
        self.sandboxes = Sandboxes(runtime, private=[*self.tasks.private, data_home()])

    def open(self, task_id: str, seed: int) -> ClawGymWorld:
        return ClawGymWorld(self.tasks.load(task_id), self.sandboxes.open())

    def close(self) -> None:
        self.sandboxes.close()
