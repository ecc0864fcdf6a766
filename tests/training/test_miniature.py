import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.miniature import experiment
from harness_gym.miniature.experiment import ARMS, Budget, arm_harnesses, run_arm
from harness_gym.miniature.features import RECAP, read
from harness_gym.miniature.policy import Actor, Learner
from harness_gym.miniature.results import Results
from harness_space import harness_set

TINY = {"lessons": 1, "tasks_per_step": 1, "rollouts": 2, "max_turns": 2, "training_games": 6}
ROOT = Path(__file__).parents[2]


def test_no_arm_trains_under_a_held_out_harness():
    held_out = {harness.name for harness in harness_set("heldout")}
    for seed in range(5):
        sets = [set(arm_harnesses(arm, seed)) for arm in ARMS]
        assert [len(names) for names in sets] == [0, 1, 18, 18]
        assert not held_out & set.union(*sets)
    assert arm_harnesses("18 at random", 0) != arm_harnesses("18 at random", 1)


def test_arms_get_the_same_games_and_are_tested_on_others(monkeypatch):
    played, run_episode = [], experiment.run_episode

    def watched(env, policy, **pins):
        played[-1].append((pins["task"], pins["seed"]))
        return run_episode(env, policy, **pins)

    monkeypatch.setattr(experiment, "run_episode", watched)
    for arm in ARMS[1:]:
        played.append([])
        run_arm(arm, 0, Budget(steps=4, test_games=18, **TINY))
    assert played[0] == played[1] == played[2]
    tasks = [task for task, _ in played[0]]
    assert len(tasks) == 1 + 4 * 2 + 2 * 18
    assert not set(tasks[:9]) & set(tasks[9:])


def test_the_policy_forgets_what_the_harness_removes_unless_it_wrote_it_down(make):
    env = make("HarnessScaled-ALFWorld-v0", tasks="generated:1", show_admissible=True)

    def remembered(harness):
        observation, _ = env.reset(seed=0, options={"harness": harness})
        for _ in range(10):
            observation, *_, info = env.step(env.unwrapped.action_for("act", command="look"))
            if info["phase"] == "summarize":
                observation = env.step(RECAP + "inventory")[0]
        return read(observation["messages"]).done

    assert remembered("S0T0O0C0W0") == ["look"] * 10
    assert remembered("S0T0O2C1W0") == ["inventory"] + ["look"] * 5
    assert remembered("S0T2O1C2W0") == ["look"] * 4


def test_an_update_favours_the_reply_with_the_higher_advantage(make):
    env = make("HarnessScaled-ALFWorld-v0", tasks="generated:1", show_admissible=True)
    observation, _ = env.reset(seed=0, options={"harness": "S0T0O0C0W0"})
    learner = Learner(0.2)
    actors = [Actor(learner.weights, seed) for seed in range(3)]
    good, bad, _ = (actor(observation) for actor in actors)
    assert good != bad

    def times_given(reply):
        return sum(Actor(learner.weights, seed)(observation) == reply for seed in range(200))

    before = times_given(good), times_given(bad)
    learner.update(actors, [1.0, -1.0, None])
    assert np.isfinite(learner.weights).all()
    assert times_given(good) > before[0]
    assert times_given(bad) < before[1]


def test_the_command_writes_its_runs_and_a_plot(tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "Budget", lambda **given: replace(Budget(**given), **TINY))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    small = ["--seeds", "2", "--steps", "2", "--test-games", "18"]
    # As on macOS.
    monkeypatch.delattr("os.sched_getaffinity", raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    result = CliRunner().invoke(app, ["miniature", *small, "--out", str(tmp_path)])
    results = Results.from_dict(json.loads((tmp_path / "results.json").read_text()))
    assert results.table() in result.output
    assert results.of("the array")[1] == run_arm("the array", 1, results.budget)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_stored_run_opens_and_a_newer_one_is_refused():
    stored = json.loads((ROOT / "tests" / "samples" / "miniature-v1.json").read_text())
    results = Results.from_dict(stored)
    assert results.budget == Budget()
    with pytest.raises(ValueError, match="version 2; upgrade"):
        Results.from_dict({**stored, "version": 2})
