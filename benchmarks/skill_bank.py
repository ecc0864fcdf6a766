"""What a skill bank is worth to a scripted searcher on games that the bank has never seen.

    python benchmarks/skill_bank.py [GAMES]

GAMES is ALFWorld's json_2.1.1 folder: the bank evolves on train and valid_train, and is measured on
valid_unseen. Without it, generated games stand in. No model plays or consolidates.
"""

import random
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import gymnasium as gym
from scipy.stats import binomtest

from harness_gym.envs.bpe import SkillBank
from harness_gym.skills import evolve, play_searcher
from harness_gym.stats import clustered_mean, paired_difference

ENV = "HarnessBPE-ALFWorld-v0"
SETTINGS = {"space": "evoharness", "max_turns": 70}
SCRAMBLES = 5


def evolved(sources):
    bank = SkillBank()
    for tasks in sources:
        with tempfile.TemporaryDirectory() as out:
            options = {"bank": bank, "tasks": tasks, "concurrency": 1, **SETTINGS}
            bank = evolve(ENV, out=out, play=play_searcher, scripted=True, **options)
    return bank


def scrambled(bank, seed):
    """Each list of places under some other object, to tell knowledge from a lucky order."""
    keys = sorted(bank.search_priorities)
    random.Random(seed).shuffle(keys)
    pairs = zip(keys, keys[1:] + keys[:1], strict=True)
    return SkillBank(search_priorities={key: bank.search_priorities[other] for key, other in pairs})


def measure(tasks, banks):
    """Each game's mean steps and wins over the banks. A lost game has used all 70 steps."""
    steps, wins = {}, {}
    for bank in banks:
        with closing(gym.make(ENV, tasks=tasks, bank=bank, **SETTINGS)) as env:
            for task in env.unwrapped.task_ids:
                record = play_searcher(env, task=task, seed=0)
                steps[task] = steps.get(task, 0) + record.turns / len(banks)
                wins[task] = wins.get(task, 0) + record.score / len(banks)
    return steps, wins


def main(games=None):
    if games is None:
        sources, unseen = ["generated:240:0"], "generated:120:1"
    else:
        sources = [str(Path(games, split)) for split in ("train", "valid_train")]
        unseen = str(Path(games, "valid_unseen"))
    bank = evolved(sources)
    results = {
        "empty": measure(unseen, [SkillBank()]),
        "evolved": measure(unseen, [bank]),
        "scrambled": measure(unseen, [scrambled(bank, seed) for seed in range(SCRAMBLES)]),
    }
    played = sum(each.episodes for each in bank.ledger.history)
    print(
        f"A scripted searcher. The bank evolved on {played} games, in {bank.meta.updates} rounds."
    )
    print(f"Measured on {len(results['empty'][0])} others; 95% intervals over games.")
    for name, (steps, wins) in results.items():
        print(f"{name:20} steps {clustered_mean(steps.values())}", end="  ")
        # An exact interval, since a t interval has no width when every game is won.
        won = round(sum(wins.values()))
        low, high = binomtest(won, len(wins)).proportion_ci()
        print(f"wins {won}/{len(wins)} [{low:.2f}, {high:.2f}]")
    for name in ("empty", "scrambled"):
        steps, wins = map(paired_difference, results[name], results["evolved"])
        print(f"{'evolved - ' + name:20} steps {steps}  wins {wins.estimate:+.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
