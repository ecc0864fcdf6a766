"""A folder of JobBench tasks, each a `task_folder/` and a `RUBRICS.json`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field

from harness_gym.envs.clawgym.jobbench.rubric import OUTPUT, DeliverablesRubric, Item
from harness_gym.envs.clawgym.task import BrokenTask, Task, TaskSource
from harness_gym.envs.clawgym.task_files import breaking_one_task, read_tree
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_gym.storage.ignored_files import may_hold_tasks
from harness_gym.storage.json_files import read_json, validated

RUBRICS, INPUTS, INSTRUCTIONS = "RUBRICS.json", "task_folder", "TASK_INSTRUCTIONS.txt"
# From a clone, a task is at dataset/<split>/<profession>/<task>.
_MAX_DEPTH = 4
_PROMPT = f"""\
Do the job that {INPUTS}/{INSTRUCTIONS} describes. The files that it refers to are in {INPUTS}/ too.

Only what you leave in {OUTPUT}/ is assessed, so put the finished deliverables there, including \
your copy of any file that you are asked to change, and nothing else. Where sources disagree or \
are unclear, say in the deliverables what you decided and why."""


class _RubricsFile(BaseModel):
    rubrics: list[Item] = Field(
        min_length=1, validation_alias=AliasChoices("rubrics", "evaluation_rubrics")
    )


class JobBenchTasks(TaskSource):
    """A task's id is its path below the folder given, such as `lawyer/task1`."""

    modules = ("mammoth", "openpyxl", "pdfplumber", "pptx", "PIL")

    def __init__(self, folder: Path, name: str, places: Mapping[str, Path]) -> None:
        self.name, self._places = name, places
        self.ids: Sequence[str] = sorted(places)
        self.private: Sequence[str] = [str(folder)]

    def judged(self) -> Sequence[str]:
        return self.ids

    @classmethod
    def find(cls, folder: Path, name: str) -> "JobBenchTasks | None":
        if (folder / RUBRICS).is_file():
            return cls(folder, name, {folder.name: folder})
        for depth in range(1, _MAX_DEPTH + 1):
            places = {
                path.parent.relative_to(folder).as_posix(): path.parent
                for path in folder.glob("*/" * depth + RUBRICS)
                if all(map(may_hold_tasks, path.parent.relative_to(folder).parts))
            }
            if places:
                return cls(folder, name, places)
        return None

    def load(self, task_id: str) -> Task:
        folder = self._places[task_id]
        if not (folder / INPUTS / INSTRUCTIONS).is_file():
            raise BrokenTask(f"{folder / INPUTS / INSTRUCTIONS} is missing")
        inputs = [
            *read_tree(folder / INPUTS, f"{INPUTS}/", self.most_bytes),
            TaskFile(OUTPUT, None, 0o755),
        ]
        metadata = {"category": folder.parent.name, "grading_type": "llm_judge"}
        return Task(_PROMPT, inputs, [], metadata, rubric=_read_rubric(folder / RUBRICS))


@breaking_one_task()
def _read_rubric(path: Path) -> DeliverablesRubric:
    items = validated(read_json(path), _RubricsFile, path).rubrics
    if not any(item.weight for item in items):
        raise BrokenTask(f"{path}: every rubric has a weight of 0")
    return DeliverablesRubric(items)
