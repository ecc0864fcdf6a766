"""Kills a bank's update with SIGKILL at each point where it waits for the disk or the model.

A program, so that the forks come from a process with no threads. It prints what a rerun left.
"""

import json
import os
import signal
import sys
import warnings
from itertools import count
from pathlib import Path

from harness_gym.envs.bpe import read_bank, save_bank
from harness_gym.skills import BankHook, update_bank
from support.workspace import HEAT, echoing, episode, seeded_bank

BATCH = [
    episode("a", finds=[("mug", "desk")], usage={"gen_001": 2}),
    episode("a", finds=[("mug", "desk")], usage={"gen_001": 2}),
    episode("b", task_type=HEAT, notes=[f"[{HEAT}] hot"], usage={"gen_001": 1}),
]


def in_place(folder, model):
    update_bank(folder / "bank.json", BATCH, model)


def training(checkpoint):
    """The first run learns from the batch. The second resumes from a checkpoint before or after."""

    def run(folder, model):
        is_first = model is not echoing
        hook = BankHook(folder / "run", folder / "bank.json", model)
        hook.before_batch(0 if is_first else checkpoint, False)
        if is_first or not checkpoint:
            hook.after_update(1, BATCH)
        hook.close()

    return run


def dies(run, folder, point):
    if not (child := os.fork()):
        passed = count()

        def deadly(function):
            def call(*arguments):
                if next(passed) == point:
                    os.kill(os.getpid(), signal.SIGKILL)
                return function(*arguments)

            return call

        os.fsync, os.replace, os.unlink = map(deadly, (os.fsync, os.replace, os.unlink))
        run(folder, deadly(echoing))
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def results(run, root, bank, needs_batch=False):
    for point in count():
        folder = root / str(point)
        save_bank(seeded_bank(), folder / "bank.json")
        was_killed = dies(run, folder, point)
        for file in folder.rglob("[ub][pa][dn]*.json"):
            read_bank(file)
        # A checkpoint is taken after the batch has been handed over.
        if not needs_batch or any(folder.glob("run/*-000001.json")):
            run(folder, echoing)
            yield read_bank(folder / bank).model_dump()
        if not was_killed:
            return


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    root = Path(sys.argv[1])
    in_place(root / "warm-up", None)
    found = {
        "in place": results(in_place, root / "a", "bank.json"),
        "checkpoint before": results(training(0), root / "b", "run/bank.json"),
        "checkpoint after": results(training(1), root / "c", "run/bank.json", needs_batch=True),
    }
    print(json.dumps({name: list(banks) for name, banks in found.items()}))
