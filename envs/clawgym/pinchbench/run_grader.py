"""Runs in the sandbox, from `reward/`: calls a task's `grade` and prints its numeric parts."""

import contextlib
import json
import os
import runpy
import shutil
import sys
from pathlib import Path

if __name__ == "__main__":
    payload = Path(os.environ["OPENCLAW_REWARD_PAYLOAD"])
    transcript = json.loads(payload.read_bytes())["transcript"]
    with contextlib.redirect_stdout(sys.stderr):
        grade = runpy.run_path(str(Path(__file__).with_name("grader.py")))["grade"]
        # A grader that searches the workspace would take these for the policy's work.
        payload.unlink()
        shutil.rmtree(Path(__file__).parent)
        parts = grade(transcript, sys.argv[1])
    numbers = {str(name): part for name, part in parts.items() if isinstance(part, (int, float))}
    print(json.dumps(numbers))
