"""The HumanEval family."""

from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from harness_gym.envs.core.family import Runtime
from harness_gym.envs.humaneval.dataset import ARCHIVE_SHA256, DATASET, FILE
from harness_gym.envs.humaneval.tasks import CodingProblem
from harness_gym.envs.humaneval.world import HumanEvalWorld
from harness_gym.envs.sandbox import Sandboxes
from harness_gym.envs.small.family import Selection, SmallFamily, Tasks
from harness_gym.envs.small.task_files import locate
from harness_gym.storage.downloads import data_home
from harness_gym.storage.json_input import read_records


class HumanEval(SmallFamily[CodingProblem]):
    """`tasks` is `humaneval` or a file in its format, with `:train` or `:test` for a split."""

    domain = DATASET.name
    subtypes = ("function",)
    is_code = True

    def __init__(self, tasks: Tasks = None, runtime: Runtime | None = None) -> None:
        selection = Selection.of(tasks, self.domain)
        packaged = _packaged_copies()
        path = selection.path
        if path is None and not DATASET.folder.is_dir():
            intact = (p for p in packaged if sha256(p.read_bytes()).hexdigest() == ARCHIVE_SHA256)
            path = next(intact, None)
        path = locate(path, DATASET, FILE)
        super().__init__(selection, read_records(path, CodingProblem))
        private = [path, data_home(), *(copy.parent for copy in packaged)]
        self._sandboxes = Sandboxes(runtime or Runtime(), private=private)

    def open(self, task_id: str, seed: int) -> HumanEvalWorld:
        return HumanEvalWorld(self.task(task_id), self._sandboxes)

    def close(self) -> None:
        self._sandboxes.close()


def _packaged_copies() -> list[Path]:
    """The data inside an installed `human-eval` package, found without importing it."""
    spec = find_spec("human_eval")
    folders = (spec and spec.submodule_search_locations) or []
    return [path for f in folders if (path := Path(f, "data", f"{FILE}.gz")).is_file()]
