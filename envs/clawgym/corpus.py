"""Where the public ClawGym corpus comes from, and where it is on this machine."""

import os
import re
from pathlib import Path

from harness_gym.storage.downloads import Dataset, unpack_tar

COMMIT = "0e8526d8f5e0999896c74cee4d6b998fb8a0429e"
SPLITS = ("train", "eval")


def _task_file(name: str) -> str | None:
    match = re.fullmatch(r"(?:[^/]+/)?RL/data/(clawgym_(?:train|eval)/.+)", name, re.DOTALL)
    return match[1] if match else None


CORPUS = Dataset(
    name="clawgym",
    credit="2,200 tasks from ClawGym/ClawGym-Agents (Apache-2.0)",
    urls=[f"https://github.com/ClawGym/ClawGym-Agents/archive/{COMMIT}.tar.gz"],
    unpack=lambda archive, folder: unpack_tar(archive, folder, _task_file),
    digest="743744f7e2a755ea2fdc0888abaa7bc4398030771d34d8aafbac092f45855323",
)


def corpus_folder() -> Path:
    """The folder that holds, or would hold, `clawgym_train` and `clawgym_eval`."""
    chosen = os.environ.get("CLAWGYM_DATA")
    return Path(chosen).expanduser() if chosen else CORPUS.folder
