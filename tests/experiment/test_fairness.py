import json
from pathlib import Path

import gymnasium as gym
import pytest
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.experiment.definition import load_experiment
from harness_gym.experiment.fairness import fair_arguments, idle_realizations, not_held_out
from harness_gym.experiment.run_state import RunState
from harness_gym.experiment.warm_start import warm_start_recipe
from harness_gym.experiment.worker import progress_in
from harness_gym.schedule import Schedule
from harness_gym.sft.solutions import play_solution
from harness_gym.training.settings_files import read_override
from harness_space import UsageError, harness_set


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(name, *changes):
    return load_experiment(name, list(map(read_override, changes)))


def rows_of(run):
    with run.recipe.env.changed(fair_arguments(run)).make() as env:
        return list(Schedule(env, 6, 2, run.seed))


@pytest.mark.parametrize("name", ["cpu", "cpu-grpo", "small", "paper"])
def test_all_arms_meet_the_same_tasks_at_the_same_steps(name):
    starter = [f"{place}.arguments.tasks=starter" for place in ("changes.env", "evaluation")]
    experiment = loaded(name, "seeds=1", *starter * (name == "paper"))
    orders = [[row["task"] for row in rows_of(run)] for run in experiment.runs() if run.is_trained]
    assert len(orders) > 1
    assert all(order == orders[0] for order in orders)


def test_an_arm_that_names_its_pairing_is_left_alone():
    changed = loaded("cpu", "arms.one harness.env.arguments.pairing=nearest")
    assert fair_arguments(changed.runs_among(["one harness"], [0])[0]) == {}


def test_a_run_that_has_begun_keeps_its_arguments():
    (run,) = loaded("cpu").runs_among(["one harness"], [0])
    assert fair_arguments(run) == {"k": 2, "pairing": "repeat"}
    state = RunState.of(run)
    state.model = "training"
    run.folder.mkdir(parents=True)
    state.write(run)
    assert fair_arguments(run) == {}


def test_no_counted_harness_shows_the_prompts_of_a_trained_one():
    experiment = loaded("cpu", "seeds=1")
    left_out = not_held_out(experiment, experiment.tests["held out"])
    trained = set()
    for run in experiment.runs():
        if run.is_trained and run.arm != "randomized":
            with run.recipe.env.changed(fair_arguments(run)).make() as env:
                trained |= {each.name for each in env.unwrapped.harnesses}
    with gym.make("HarnessScaled-CRM-v0", max_turns=2) as env:

        def seen(harness):
            record = play_solution(env, "create-000", harness, 0)
            return json.dumps([list(record.prompts()), record.tools])

        known = set(map(seen, trained))
        twins = [each.name for each in harness_set("heldout") if seen(each.name) in known]
    assert twins == left_out
    assert len(left_out) == 4


@pytest.mark.parametrize(
    ("turns", "said"),
    [
        (1, "O1 and O2 act as O0; C1 and C2 act as C0; W2 acts as W1."),
        (4, "max_turns=4, C1 and C2 act as C0."),
        (6, "C1 and C2 act as C0."),
        (7, "max_turns=7, C1 acts as C0."),
    ],
)
def test_it_says_what_the_tasks_cannot_exercise(turns, said):
    test = loaded("cpu", f"evaluation.arguments.max_turns={turns}").tests["base"]
    assert said in idle_realizations(test)


def test_long_episodes_leave_everything_as_it_is():
    experiment = loaded("cpu", "seeds=1", "evaluation.arguments.max_turns=11")
    test = experiment.tests["held out"]
    assert (idle_realizations(test), not_held_out(experiment, test)) == ("", [])
    assert fair_arguments(experiment.runs_among(["18 at random"], [0])[0]) == {}


def test_a_test_with_nothing_held_out_is_refused():
    experiment = loaded("cpu", "seeds=1", "arms.the array.env.arguments.harnesses=random:200")
    with pytest.raises(UsageError, match="allow more turns"):
        not_held_out(experiment, experiment.tests["held out"])


def test_a_dry_run_names_both():
    said = CliRunner().invoke(app, ["experiment", "cpu", "seeds=1", "--dry-run"]).output
    assert "C1 and C2 act as C0" in said and "leaves out S0T1O0C2W2," in said


@pytest.mark.parametrize(
    ("settings", "steps", "width"),
    [
        ("{}", 128, 8),
        ("{per_device_train_batch_size: 2, gradient_accumulation_steps: 8}", 64, 16),
        ("{num_train_epochs: 3}", 384, 8),
        ("{max_steps: 5}", 5, 8),
    ],
)
def test_the_warm_start_is_an_sft_recipe(settings, steps, width):
    experiment = loaded("small", f"warm_start.settings={settings}")
    recipe = warm_start_recipe(experiment, experiment.warm_start)
    assert (recipe.trainer, recipe.steps, recipe.tasks_per_step) == ("sft", steps, width)


def test_progress_is_the_last_step_or_test_in_the_log():
    assert progress_in(Path()) == "starting"
    Path("log.txt").write_bytes(b"step 1/9  loss 2\nstep 2/9  loss 1\nWriting shards \xff\n")
    assert progress_in(Path()) == "step 2/9  loss 1"
