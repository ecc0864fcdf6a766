"""A folder of PinchBench task files, with their `assets` beside it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from harness_gym.envs.clawgym.pinchbench.rubric import TranscriptRubric
from harness_gym.envs.clawgym.pinchbench.task_file import (
    AssetFile,
    InlineFile,
    TaskFileText,
    Weights,
    read_task_file,
)
from harness_gym.envs.clawgym.task import REWARD_FOLDER, BrokenTask, Task, TaskSource, reward_script
from harness_gym.envs.clawgym.task_files import check_size
from harness_gym.envs.sandbox import WORKSPACE
from harness_gym.envs.sandbox.copy_files import TaskFile

_TEMPLATE = "task_template"


class PinchBenchTasks(TaskSource):
    """A task's id is its file's name without `.md`."""

    def __init__(self, folder: Path, name: str, ids: Sequence[str]) -> None:
        self.name, self.ids, self._folder = name, ids, folder
        self.private: Sequence[str] = [str(folder)]

    @classmethod
    def find(cls, folder: Path, name: str) -> "PinchBenchTasks | None":
        """`folder` is a clone of the repository, or its `tasks` folder."""
        for place in (folder, folder / "tasks"):
            ids = sorted(p.stem for p in place.glob("task_*.md") if p.stem != _TEMPLATE)
            # A JobBench task has a file of this name.
            if ids and ids != ["task_card"]:
                return cls(place, name, ids)
        return None

    def judged(self) -> list[str]:
        judged = []
        for task_id in self.ids:
            with suppress(BrokenTask):
                if read_task_file(self._folder / f"{task_id}.md").front.grading_type != "automated":
                    judged.append(task_id)
        return judged

    def load(self, task_id: str) -> Task:
        path = self._folder / f"{task_id}.md"
        text = read_task_file(path)
        kind = text.front.grading_type
        try:
            prompt = _prompt(text)
            return Task(
                prompt,
                [self._input(entry) for entry in text.front.workspace_files or []],
                _reward(text) if kind != "llm_judge" else [],
                {"category": text.front.category, "grading_type": kind},
                rubric=_rubric(prompt, text) if kind != "automated" else None,
            )
        except BrokenTask as error:
            raise BrokenTask(f"{path}: {error}") from None

    def _input(self, entry: InlineFile | AssetFile) -> TaskFile:
        if isinstance(entry, InlineFile):
            return TaskFile(_relative(entry.path), entry.content.encode(errors="replace"))
        asset = self._folder.parent / "assets" / _relative(entry.source)
        try:
            check_size(asset, asset.stat().st_size, self.most_bytes)
            return TaskFile(_relative(entry.dest), asset.read_bytes())
        except OSError as error:
            raise BrokenTask(f"its asset {asset} cannot be read: {error.strerror}") from error


def _relative(path: str) -> str:
    parsed = PurePosixPath(path)
    if parsed.is_absolute() or ".." in parsed.parts or not parsed.parts or "\0" in path:
        raise BrokenTask(f"workspace_files names {path!r}, which is not a path inside its folder")
    return str(parsed)


def _prompt(text: TaskFileText) -> str:
    """An episode has one request, so a task of several sessions gets them all at once."""
    if sessions := text.front.sessions:
        prompts = [each if isinstance(each, str) else each.prompt for each in sessions]
        parts = [f"Request {n}:\n{prompt.strip()}" for n, prompt in enumerate(prompts, 1)]
        return "\n\n".join(["Deal with these requests in order.", *parts])
    if not text.sections.get("prompt"):
        raise BrokenTask("it has no text under '## Prompt'")
    return text.sections["prompt"]


def _reward(text: TaskFileText) -> list[TaskFile]:
    if not text.grader:
        raise BrokenTask("it has no block of Python under '## Automated Checks'")
    return [
        reward_script(f"python3 {REWARD_FOLDER}/run_grader.py {WORKSPACE}"),
        TaskFile("run_grader.py", Path(__file__).with_name("run_grader.py").read_bytes()),
        TaskFile("grader.py", text.grader.encode()),
    ]


def _rubric(prompt: str, text: TaskFileText) -> TranscriptRubric:
    criteria = text.sections.get("llm judge rubric") or text.sections.get("grading criteria")
    if not criteria:
        raise BrokenTask("it has neither '## LLM Judge Rubric' nor '## Grading Criteria'")
    weights = text.front.grading_weights or Weights(automated=0.5, llm_judge=0.5)
    total = weights.automated + weights.llm_judge
    share = 1.0 if text.front.grading_type == "llm_judge" else 0.5
    if text.front.grading_type == "hybrid" and total > 0:
        share = weights.llm_judge / total
    return TranscriptRubric(prompt, text.sections.get("expected behavior", ""), criteria, share)
