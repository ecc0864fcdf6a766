"""The table, from made-up scores whose intervals can be worked out apart from our code."""

import json
import shutil
from pathlib import Path

import pytest
from scipy import stats
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.experiment.definition import load_experiment
from harness_gym.experiment.result import ExperimentResult
from harness_gym.experiment.run_state import RunState, ScoredTest, asked_of
from harness_gym.experiment.scheduler import episodes_left
from harness_space import UsageError

SAMPLE = Path(__file__).parents[1] / "samples" / "experiment-v1"
HELD_OUT = {
    "untrained": (0.10, 0.12, 0.11),
    "one harness": (0.30, 0.50, 0.40),
    "the array": (0.41, 0.42, 0.44),
}


def experiment_in(folder, **changes):
    return load_experiment(str(SAMPLE / "experiment.yaml"), [{"out": str(folder), **changes}])


def finish(experiment, runs):
    for run in runs:
        score, state = HELD_OUT[run.arm][run.seed], RunState.of(run)
        state.model = "training" if run.is_trained else None
        for name, more in (("held out", 0), ("base", 0.1 * (1 + run.seed))):
            state.tests[name] = ScoredTest(
                asked_of(run, experiment.tests[name]), score + more, 10, 0
            )
        run.folder.mkdir(parents=True)
        state.write(run)


@pytest.fixture
def finished(tmp_path):
    experiment = experiment_in(tmp_path)
    finish(experiment, experiment.runs())
    return experiment


def test_intervals_are_over_seeds_and_leads_are_paired(finished):
    results = ExperimentResult.gather(finished)
    score, lead = results.score("one harness", "held out"), results.leads()["untrained", "held out"]
    alone = stats.ttest_1samp(HELD_OUT["one harness"], 0)
    paired = stats.ttest_rel(HELD_OUT["the array"], HELD_OUT["untrained"])
    assert (score.low, score.high) == pytest.approx(tuple(alone.confidence_interval()))
    assert (lead.low, lead.high) == pytest.approx(tuple(paired.confidence_interval()))
    assert paired.pvalue < lead.p <= 4 * paired.pvalue + 1e-12
    assert {arm for arm, _ in results.clear_leads()} == {"untrained"}
    assert results.dropped("the array").estimate == pytest.approx(0.2)


def test_runs_from_two_machines_make_one_table(finished, tmp_path_factory):
    here, there = (experiment_in(tmp_path_factory.mktemp(name)) for name in ("here", "there"))
    finish(here, here.runs_among(["untrained", "the array"], None))
    finish(there, there.runs_among(["one harness"], None))
    assert "unfinished: 6 of its 9 runs" in ExperimentResult.gather(here).text()
    assert "(24 in training, and 234 in tests)" in episodes_left(here.runs())

    shutil.copytree(there.out, here.out, dirs_exist_ok=True)
    command = ["experiment", str(SAMPLE / "experiment.yaml"), "--out", here.out, "--table"]
    assert ExperimentResult.gather(finished).text() in CliRunner().invoke(app, command).output
    assert "| the array | 3 | 42.3 " in Path(here.out, "table.md").read_text()
    assert Path(here.out, "plot.png").read_bytes().startswith(b"\x89PNG")


def test_other_training_is_refused_and_another_test_is_taken_again(finished):
    with pytest.raises(UsageError, match="rollouts was 2 and is now 4"):
        ExperimentResult.gather(experiment_in(finished.out, changes={"rollouts": 4}))
    longer = experiment_in(finished.out, evaluation={"tests": {"base": {"budget": 8}}})
    assert "(0 in training, and 72 in tests)" in episodes_left(longer.runs())


def test_the_stored_samples_open(finished):
    stored, gathered = (
        json.loads((SAMPLE / "results.json").read_text()),
        ExperimentResult.gather(finished),
    )
    assert ExperimentResult(**stored) == gathered
    assert stored.items() <= gathered.to_dict().items()
    (run,) = finished.runs_among(["the array"], [0])
    shutil.copy(SAMPLE / "run.json", run.folder)
    assert RunState.of(run).scored_tests(run)["held out"].score == 0.41
