"""Records what ClawGym's own `reward.sh` scores, for `tests/clawgym/test_corpus.py` to compare.

It uses none of harness-gym. Each script runs unchanged under plain `bwrap`, with no network, and
with a copy of the task's files at the path that upstream mounts them on.
"""

import argparse
import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WORKSPACE = "/root/.openclaw/workspace"
PAYLOAD = "/root/payload.json"
SECONDS = 120
SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc", sys.prefix, sys.base_prefix)
FILE_NAME = re.compile(r"(?<![\w/.:-])(?:[\w-]+/)+[\w-]+\.[a-z]{1,5}\b")
# Nearly every untouched workspace scores 0, so one task in so many is also given some work.
WORKED_EVERY = 10


def run(home: Path, script: str, folder: str) -> subprocess.CompletedProcess[str]:
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--bind", str(home), "/root"]
    command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    command += [word for path in SYSTEM for word in ("--ro-bind-try", path, path)]
    variables = {
        "HOME": "/root",
        "LANG": "C.UTF-8",
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
        "OPENCLAW_REWARD_PAYLOAD": PAYLOAD,
    }
    return subprocess.run(
        [*command, "--chdir", folder, "timeout", str(SECONDS), "bash", "-c", script],
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )


def read_entry(task: Path) -> dict[str, object]:
    return dict(json.loads((task / "data_entry.json").read_bytes()))


def upstream_score(task: Path, script: str = "") -> tuple[float, int]:
    """The score after `script` has run in the workspace, and the exit code of `reward.sh`."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        workspace = home / Path(WORKSPACE).relative_to("/root")
        workspace.mkdir(parents=True)
        if (task / "input_files").is_dir():
            shutil.copytree(task / "input_files", workspace, dirs_exist_ok=True)
        if script:
            run(home, script, WORKSPACE)
        shutil.copytree(task / "reward", workspace / "reward", dirs_exist_ok=True)
        payload = {"final_message": "", "metadata": read_entry(task)["metadata"], "transcript": []}
        (home / Path(PAYLOAD).name).write_text(json.dumps(payload))
        graded = run(home, f"bash {WORKSPACE}/reward/reward.sh", "/tmp")
    return 0.0 if graded.returncode else float(graded.stdout.split()[-1]), graded.returncode


def empty_files_script(task: Path) -> str:
    """Creates each file that the prompt names, which many checkers give partial credit for."""
    names = sorted(set(FILE_NAME.findall(str(read_entry(task)["user_query"]))))
    return "\n".join(
        f"mkdir -p {shlex.quote(os.path.dirname(name))} && touch -a {shlex.quote(name)}"
        for name in names
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="RL/data in a checkout of ClawGym-Agents")
    parser.add_argument("out", type=Path, help="the folder to name in HARNESS_GYM_REFERENCE")
    arguments = parser.parse_args()
    tasks = [each.parent for each in sorted(arguments.data.glob("clawgym_*/*/data_entry.json"))]
    if not tasks:
        parser.error(f"{arguments.data} has no tasks in clawgym_train or clawgym_eval")
    if not shutil.which("bwrap"):
        parser.error("this needs bubblewrap's bwrap")
    with tempfile.TemporaryDirectory() as home:
        if (trial := run(Path(home), "python3 -c ''", "/tmp")).returncode:
            parser.error(f"bwrap cannot run Python here: {trial.stderr.strip()}")

    def identity(task: Path) -> dict[str, str]:
        return {"split": task.parent.name.removeprefix("clawgym_"), "task_dir": task.name}

    worked = tasks[::WORKED_EVERY]
    scripts = [empty_files_script(task) for task in worked]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        untouched = list(pool.map(upstream_score, tasks))
        after_work = list(pool.map(upstream_score, worked, scripts))

    arguments.out.mkdir(parents=True, exist_ok=True)
    with (arguments.out / "clawgym-untouched-scores.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["split", "task_dir", "score", "exit_code"])
        writer.writerows(
            [*identity(task).values(), *result]
            for task, result in zip(tasks, untouched, strict=True)
        )
    solutions = [
        {**identity(task), "script": script, "score": score}
        for task, script, (score, _) in zip(worked, scripts, after_work, strict=True)
        if script and score
    ]
    lines = "".join(json.dumps(row) + "\n" for row in solutions)
    (arguments.out / "clawgym-solutions.jsonl").write_text(lines)
    print(f"Recorded {len(tasks):,} untouched workspaces, and {len(solutions)} that earn credit.")


if __name__ == "__main__":
    main()
