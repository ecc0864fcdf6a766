"""Our scores against those recorded from upstream's own `reward.sh`."""

import csv
import json
import os
import sys

import pytest

from harness_space import harness_set
from support.playing import BASE, bash, play
from support.tasks import reference_file

pytestmark = [
    pytest.mark.corpus,
    pytest.mark.skipif(not os.environ.get("CLAWGYM_DATA"), reason="CLAWGYM_DATA is not set"),
]
SHARDS = 4
# This checker pays when `python -m unittest` passes, as it does with no tests before 3.12.
# Upstream's reward.sh, run bare under 3.11, gives the same.
BEFORE_3_12 = {("eval", "task_0119"): 1 / 14} if sys.version_info < (3, 12) else {}


def solutions():
    return list(map(json.loads, reference_file("clawgym-solutions.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("shard", range(SHARDS))
def test_untouched_workspaces_score_as_upstream(make, backend, shard):
    with reference_file("clawgym-untouched-scores.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 2200
    envs = {
        split: make(tasks=f"clawgym:{split}", sandbox=backend, only="all")
        for split in ("train", "eval")
    }
    wrong = []
    for row in rows[shard::SHARDS]:
        env = envs[row["split"]]
        reward = play(env, [], task=row["task_dir"], harness=BASE)[1]
        # Most of these scores are 0, which a checker that crashed would also give.
        detail = env.unwrapped.episode.score.detail
        expected = BEFORE_3_12.get((row["split"], row["task_dir"]), float(row["score"]))
        if abs(reward - expected) > 1e-9 or detail:
            wrong.append((row, reward, detail))
    assert wrong == []


def test_solutions_score_as_upstream(make, backend):
    assert len(solutions()) >= 8
    for row in solutions():
        env = make(tasks=f"clawgym:{row['split']}", only="all", sandbox=backend)
        reward = play(env, [bash(row["script"])], task=row["task_dir"])[1]
        assert reward == pytest.approx(row["score"], abs=1e-9)


def test_a_solution_scores_the_same_under_all_243_harnesses(make):
    row = min(solutions(), key=lambda each: each["score"])
    env = make(tasks=f"clawgym:{row['split']}", only="all")
    calls = [bash(row["script"]), *[bash("pwd")] * 10]
    for harness in harness_set("all"):
        reward = play(env, calls, task=row["task_dir"], harness=harness.name)[1]
        assert reward == pytest.approx(row["score"], abs=1e-9), harness
