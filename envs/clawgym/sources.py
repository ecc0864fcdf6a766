"""Turns the `tasks` argument into a source of tasks."""

import os
import warnings
from functools import cache
from pathlib import Path

from harness_gym.envs.clawgym.corpus import SPLITS, corpus_folder
from harness_gym.envs.clawgym.folders import FolderTasks
from harness_gym.envs.clawgym.rows import RowTasks
from harness_gym.envs.clawgym.starter import StarterTasks
from harness_gym.envs.clawgym.task import TaskSource
from harness_space import UsageError

_GET = "`harness-gym data get clawgym`"


def open_source(tasks: str | os.PathLike[str] | None) -> TaskSource:
    if tasks is None:
        tasks = default_source()
        if tasks == "starter":
            _warn_of_starter()
    if not isinstance(tasks, str | os.PathLike):
        raise UsageError(f"tasks must be a source's name or a path, not {tasks!r}")
    if isinstance(tasks, str) and tasks.partition(":")[0] == "starter":
        return StarterTasks(tasks)
    if isinstance(tasks, str) and tasks.startswith("clawgym:"):
        return _corpus_split(tasks)
    if isinstance(tasks, str) and tasks.startswith("automated:"):
        return _without_judged(tasks)
    path = Path(tasks).expanduser().absolute()
    try:
        if os.fspath(tasks) and path.is_dir():
            return _folder_source(path, os.fspath(tasks))
        if path.is_file():
            return RowTasks(path, os.fspath(tasks))
    except OSError as error:
        raise UsageError(f"{error.filename or path} cannot be read: {error.strerror}") from error
    raise UsageError(
        f"tasks={os.fspath(tasks)!r} is no folder or file. Give a folder of tasks, a .jsonl file, "
        "'starter', 'clawgym:train' or 'clawgym:eval'."
    )


def default_source() -> str:
    has_corpus = os.environ.get("CLAWGYM_DATA") or corpus_folder().is_dir()
    return "clawgym:train" if has_corpus else "starter"


def _folder_source(folder: Path, name: str) -> TaskSource:
    # These two build on this package, so they cannot be imported while it is.
    from harness_gym.envs.clawgym.jobbench.source import JobBenchTasks
    from harness_gym.envs.clawgym.pinchbench.source import PinchBenchTasks

    try:
        return FolderTasks(folder, name)
    except UsageError:
        if source := PinchBenchTasks.find(folder, name) or JobBenchTasks.find(folder, name):
            return source
        if any(folder.glob("task.toml")) or any(folder.glob("*/task.toml")):
            raise UsageError(
                f"{name} holds Harbor tasks. Play them with an env such as "
                "HarnessScaled-Harbor-v0, and check them with `harness-gym audit`."
            ) from None
        raise


def _without_judged(name: str) -> TaskSource:
    source = open_source(name.removeprefix("automated:"))
    judged = frozenset(source.judged())
    source.name, source.ids = name, [each for each in source.ids if each not in judged]
    if not source.ids:
        raise UsageError(f"{name} holds no tasks, since every one of them needs a judge")
    return source


def _corpus_split(name: str) -> TaskSource:
    split = name.removeprefix("clawgym:")
    if split not in SPLITS:
        raise UsageError(f"there is no source {name!r}; use 'clawgym:train' or 'clawgym:eval'")
    corpus = corpus_folder().absolute()
    if not (corpus / f"clawgym_{split}").is_dir():
        fix = f"Run {_GET}."
        if os.environ.get("CLAWGYM_DATA"):
            fix = f"Point CLAWGYM_DATA at upstream's RL/data, or unset it and run {_GET}."
        raise UsageError(f"{name} needs {corpus / f'clawgym_{split}'}, which is missing. {fix}")
    source = FolderTasks(corpus / f"clawgym_{split}", name)
    source.private = [str(corpus)]
    return source


@cache
def _warn_of_starter() -> None:
    warnings.warn(
        "The ClawGym corpus is not downloaded, so these are harness-gym's own 'starter' tasks. "
        f"Run {_GET} for the real ones, or give 'starter' as the tasks to silence this.",
        stacklevel=2,
    )
