"""The ClawGym family."""

import os
from collections.abc import Iterable
from functools import partial

from harness_gym.envs.clawgym.checker_trials import CheckerTrials
from harness_gym.envs.clawgym.grading import Grader
from harness_gym.envs.clawgym.imports import missing_imports
from harness_gym.envs.clawgym.live_web import LiveWeb
from harness_gym.envs.clawgym.sources import open_source
from harness_gym.envs.clawgym.task import BrokenTask, TaskSource
from harness_gym.envs.clawgym.task_judge import Judge
from harness_gym.envs.clawgym.unsound import unsound_tasks
from harness_gym.envs.clawgym.world import ClawGymWorld
from harness_gym.envs.core.arguments import require_network
from harness_gym.envs.core.family import Family, Runtime
from harness_gym.envs.sandbox import Sandboxes
from harness_gym.storage.downloads import data_home
from harness_space import UsageError


class ClawGym(Family):
    """`tasks` is `starter`, `clawgym:train`, `clawgym:eval`, a folder or a `.jsonl` file.

    `docs/tasks.md` describes `task_judge`, `live_hosts` and `search_url`. `shared` lists
    further paths that every sandbox may read. `policy_network` is True, or the name of one of a
    container engine's networks.
    """

    def __init__(
        self,
        tasks: str | os.PathLike[str] | None,
        runtime: Runtime,
        *,
        task_judge: Judge | None = None,
        live_hosts: str | Iterable[str] = (),
        search_url: str = "",
        shared: Iterable[str] = (),
        policy_network: bool | str = False,
    ) -> None:
        self.tasks = open_source(tasks)
        self.tasks.most_bytes = runtime.limits.disk_bytes
        self.source, self.task_ids = self.tasks.name, self.tasks.ids
        _require_judge(self.tasks, task_judge)
        self._live = LiveWeb(live_hosts, search_url) if live_hosts or search_url else None
        self._network = require_network("policy_network", policy_network)
        private = [*self.tasks.private, str(data_home())]
        self.sandboxes = Sandboxes(runtime, private, shared, self._network)
        self._trials = CheckerTrials(Grader(self.sandboxes, task_judge))
        self.left_out = unsound_tasks(self.tasks, self.sandboxes, bool(self._network))
        modules = self.tasks.modules
        if modules and (missing := sorted(missing_imports(modules, self.sandboxes))):
            self.close()
            raise UsageError(
                f"grading {self.source} needs {', '.join(missing)} in the Python that tasks see; "
                'run `pip install ".[office]"` in a clone'
            )

    def open(self, task_id: str, seed: int) -> ClawGymWorld:
        task = self.tasks.load(task_id)
        self._trials.require_runnable(task_id, task)
        grade = partial(self._trials.score, task_id)
        return ClawGymWorld(task, self.sandboxes.open(), grade, self._live, bool(self._network))

    def task_content(self, task_id: str) -> bytes:
        """What tells this task from another with the same id, for a schedule's hash."""
        try:
            task = self.tasks.load(task_id)
        except (BrokenTask, OSError):
            return b""
        files = sorted((file.path, file.content or b"") for file in task.inputs)
        return repr((task.prompt, files)).encode()

    def task_definition(self, task_id: str) -> object:
        """What a rerun compares. A copy of a task has other times, and may have other modes."""
        task = self.tasks.load(task_id)
        files = [
            {file.path: file.content for file in each if "__pycache__" not in file.path}
            for each in (task.inputs, task.reward)
        ]
        return task.prompt, files, task.pages, task.rubric

    def close(self) -> None:
        self.sandboxes.close()


def _require_judge(tasks: TaskSource, judge: Judge | None) -> None:
    if judge is not None and not callable(judge):
        raise UsageError("task_judge must be a callable from an observation to a reply")
    judged = set(tasks.judged()).intersection(tasks.ids)
    if judged and judge is None:
        others = f", or run the rest as 'automated:{tasks.name}'" * (len(judged) < len(tasks.ids))
        raise UsageError(
            f"{len(judged)} of the {len(tasks.ids)} tasks in {tasks.name} are scored by a model. "
            f"Give a judge (task_judge=, or --task-judge-model){others}."
        )
