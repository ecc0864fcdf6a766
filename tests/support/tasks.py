"""Writes ClawGym task folders, and finds outside data."""

import json
import os
from functools import cache
from pathlib import Path

import pytest

from harness_gym.envs import Runtime
from harness_gym.envs.sandbox import WORKSPACE, Sandboxes
from harness_space import UsageError
from support.containers import require_image

PROJECT = Path(__file__).parents[2]
CHECK_ANSWER = """\
import json, pathlib, sys
answer = pathlib.Path(sys.argv[1], "answer.txt")
exists = answer.is_file()
print(json.dumps({"exists": exists, "right": exists and answer.read_text() == "42\\n"}))
"""
MEAN_OF_CHECKS = f"""\
set -euo pipefail
python3 {WORKSPACE}/reward/check.py {WORKSPACE} |
  python3 -c 'import json, sys; c = json.load(sys.stdin); print(sum(c.values()) / len(c))'
"""


def write_task(folder, *, inputs=None, checker=CHECK_ANSWER, script=MEAN_OF_CHECKS, **entry):
    (folder / "reward").mkdir(parents=True)
    (folder / "reward/reward.sh").write_text(script)
    (folder / "reward/check.py").write_text(checker)
    for name, text in (inputs or {}).items():
        (folder / "input_files" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "input_files" / name).write_text(text)
        entry.setdefault("input_mount_dir", WORKSPACE)
    entry = {"task_id": folder.name, "user_query": "Write 42 to answer.txt.", **entry}
    (folder / "data_entry.json").write_text(json.dumps({"metadata": {}, **entry}))
    return folder


def reference_file(name):
    """A file of real data or reference scores, from the folder named by HARNESS_GYM_REFERENCE."""
    folder = Path(os.environ.get("HARNESS_GYM_REFERENCE", PROJECT.parent / "shared" / "data"))
    if not (folder / name).exists():
        pytest.skip(f"needs {name} in the folder named by HARNESS_GYM_REFERENCE")
    return folder / name


def require_backend(name):
    if name == "container":
        require_image()
    elif reason := _why_unavailable(name):
        pytest.skip(reason)


@cache
def _why_unavailable(name):
    try:
        Sandboxes(Runtime(sandbox=name)).close()
    except UsageError as error:
        return str(error)
    return ""
