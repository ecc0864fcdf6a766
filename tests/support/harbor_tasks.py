"""Writes small tasks in Harbor's format, on the tests' own image."""

from support.containers import IMAGE

CHECK = """\
if [ "$(cat /app/answer.txt)" = 42 ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
"""
SOLVE = "echo 42 > /app/answer.txt\n"
PREBUILT = f'[environment]\ndocker_image = "{IMAGE}"\nworkdir = "/app"\n'


def write_harbor_task(
    folder, *, config=PREBUILT, check=CHECK, solve=SOLVE, dockerfile=None, files=()
):
    """`dockerfile` is what follows its FROM line."""
    texts = {
        "task.toml": config,
        "instruction.md": "<!-- canary GUID 1 -->\n\nWrite 42 in /app/answer.txt.\n",
        "tests/test.sh": f"#!/bin/bash\n{check}",
        "solution/solve.sh": solve and f"#!/bin/bash\n{solve}",
        "environment/Dockerfile": dockerfile and f"FROM {IMAGE}\n{dockerfile}",
        **dict(files),
    }
    for name, text in texts.items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    return folder
