"""The HotpotQA family."""

from harness_gym.envs.core.family import Runtime
from harness_gym.envs.hotpotqa.dataset import DATASET, FILE
from harness_gym.envs.hotpotqa.tasks import Question
from harness_gym.envs.hotpotqa.world import HotpotWorld
from harness_gym.envs.small.family import Selection, SmallFamily, Tasks
from harness_gym.envs.small.task_files import locate
from harness_gym.storage.json_input import read_records


class HotpotQA(SmallFamily[Question]):
    """`tasks` is `hotpotqa` or a file in its format, with `:train` or `:test` for a split."""

    domain = DATASET.name
    subtypes = ("bridge", "comparison")

    def __init__(self, tasks: Tasks = None, runtime: Runtime | None = None) -> None:
        selection = Selection.of(tasks, self.domain)
        super().__init__(selection, read_records(locate(selection.path, DATASET, FILE), Question))

    def open(self, task_id: str, seed: int) -> HotpotWorld:
        return HotpotWorld(self.task(task_id))

    def _resources(self, task: Question) -> int:
        return len(task.context)
