"""What a run leaves in its folder, and the report on it."""

import csv
import json
import shutil
from dataclasses import replace

import gymnasium as gym
import pytest
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.report.curves import CURVES, SAMPLED_EPISODES, Curves
from harness_gym.rollouts import read_records
from harness_gym.sft.solutions import play_solution
from harness_gym.training.recipe import load_recipe
from harness_space import load_space
from support.tasks import PROJECT


@pytest.fixture(scope="module")
def batch():
    """Two groups of three scripted episodes. Those under T2 are marked as lost."""
    with gym.make("HarnessScaled-CRM-v0") as env:
        won = play_solution(env, "create-000", "S0T0O0C0W0", 1)
        lost = replace(play_solution(env, "merge-000", "S0T2O0C0W2", 2), score=0.0, reward=0.0)
    return [won] * 3 + [lost] * 3


def log_in(folder, keep=2):
    recipe = load_recipe("trl-grpo-small", [f"out={folder}", f"keep_episodes={keep}"])
    return recipe.episode_log(load_space())


def kept(folder):
    records = read_records(folder / SAMPLED_EPISODES)
    return [(r.labels["step"], r.labels["validation"], r.task) for r in records]


def test_a_few_episodes_of_each_group_are_kept_and_the_curves_count_all(batch, tmp_path):
    log_in(tmp_path).add(1, batch[1:])
    assert kept(tmp_path) == [(1, False, "create-000"), (1, False, "merge-000")]
    [point] = Curves.read(tmp_path).points
    assert (point.episodes, point.metrics["score"], point.metrics["score/T2"]) == (5, 0.4, 0)
    again = ["sft", str(tmp_path / SAMPLED_EPISODES), "--out", str(tmp_path / "rows.jsonl")]
    again += ["--harnesses", "base", "--env-args", '{"per_operation": 100}']
    replayed = CliRunner().invoke(app, again)
    assert "1 of 1 still do" in replayed.output


def test_a_resumed_run_forgets_what_came_after_its_checkpoint(batch, tmp_path):
    first = log_in(tmp_path, keep=1)
    for step, validation in [(1, False), (1, True), (2, False), (3, False)]:
        first.add(step, batch, validation)
    with (tmp_path / SAMPLED_EPISODES).open("a") as file:
        file.write('{"format":"harness-gym/episode","vers')
    log_in(tmp_path, keep=1).add(2, batch[3:])
    assert kept(tmp_path) == [
        (1, False, "create-000"),
        (1, True, "create-000"),
        (2, False, "merge-000"),
    ]
    assert [p.metrics["score"] for p in Curves.read(tmp_path).points] == [0.5, 0.5, 0]


@pytest.mark.parametrize("keep", [0, 2])
def test_the_report_works_while_the_run_goes_on(batch, tmp_path, keep):
    log = log_in(tmp_path, keep)
    log.add(1, batch[3:])
    run = CliRunner().invoke
    assert "Training scores 0.0 at step 1." in run(app, ["report", str(tmp_path)]).output
    log.add(2, batch)
    log.add(2, batch[:1], validation=True)
    said = run(app, ["report", str(tmp_path)]).output
    assert "and 50.0 at step 2.\nValidation scores 100.0 at step 2." in said
    page = (tmp_path / "report/report.html").read_text()
    assert "Validation by realization" in page
    assert page.count('<img alt="Tool interface"') == 2
    if keep:
        with (tmp_path / "report/episodes.csv").open(encoding="utf-8-sig") as file:
            assert sorted(row["step"] for row in csv.DictReader(file)) == list("11222")


def test_a_run_with_no_step_yet_says_so(tmp_path):
    (tmp_path / "training.json").write_text("{}")
    assert "not finished a step" in str(
        CliRunner().invoke(app, ["report", str(tmp_path)]).exception
    )


def test_the_stored_sample_opens(tmp_path):
    shutil.copy(PROJECT / "tests/samples/curves-v1.json", tmp_path / CURVES)
    shown = json.loads(CliRunner().invoke(app, ["report", str(tmp_path), "--json"]).output)
    assert [point["metrics"]["score"] for point in shown["points"]] == [0.25, 0.5]
