"""The DBBench family."""

from harness_gym.envs.core.family import Runtime
from harness_gym.envs.dbbench.dataset import DATASET, FILE
from harness_gym.envs.dbbench.tasks import Entry, TableTask
from harness_gym.envs.dbbench.world import DBBenchWorld
from harness_gym.envs.small.family import Selection, SmallFamily, Tasks
from harness_gym.envs.small.task_files import locate
from harness_gym.storage.json_input import read_records


class DBBench(SmallFamily[TableTask]):
    """`tasks` is `dbbench` or a file in DB-Bench's format, with `:train` or `:test` for a split."""

    domain = DATASET.name
    subtypes = ("question", "insert", "update")

    def __init__(self, tasks: Tasks = None, runtime: Runtime | None = None) -> None:
        selection = Selection.of(tasks, self.domain)
        entries = read_records(locate(selection.path, DATASET, FILE), Entry)
        loaded = (entry.task(number) for number, entry in enumerate(entries))
        super().__init__(selection, (task for task in loaded if not task.needs_mysql))

    def open(self, task_id: str, seed: int) -> DBBenchWorld:
        return DBBenchWorld(self.task(task_id))
