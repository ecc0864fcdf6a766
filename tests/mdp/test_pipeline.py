"""Collect, train and evaluate, from end to end. Every model here is scripted."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from harness_gym.controllers import load_controller
from harness_gym.controllers.mdp import (
    State,
    collect_buffer,
    evaluate_controllers,
    train_controllers,
)
from harness_gym.controllers.mdp.comparison import Comparison
from harness_gym.controllers.mdp.training import Buffer, fit
from harness_gym.rollouts import read_records
from harness_space import UsageError
from support.drafting import NeverImproves, asked, improves_after_a_check, solves
from support.in_process import run_command
from support.model_server import ModelServer, failure
from support.pages import examples

CRM = "HarnessMDP-CRM-v1"
SAMPLE = Path(__file__).parents[1] / "samples" / "mdp-v1"
WEIGHTED, CLONED = "advantage-weighted", "behaviour-cloning"


def pipeline(folder, model, **collection):
    collect_buffer(CRM, model, out=folder, concurrency=1, **collection)
    train_controllers(folder)
    found = evaluate_controllers(folder, model, scripted=True, concurrency=1)["mdp"]
    print(*found["notes"], sep="\n")
    print({name: rate(found, name, "CheckBeforeSubmit") for name in found["controllers"]})
    return found


def verdicts(found):
    return {(each["controller"], each["against"]): each["verdict"] for each in found["comparisons"]}


def rate(found, name, event):
    return found["controllers"][name]["events"]["0.25"][event]["rate"]


@pytest.fixture
def small(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "my rün")


def test_advantage_weighting_learns_to_use_a_check_and_beats_cloning(tmp_path):
    found = pipeline(tmp_path, improves_after_a_check, per_operation=25)
    assert verdicts(found)[WEIGHTED, "base"] == verdicts(found)[WEIGHTED, CLONED] == "gain"
    assert verdicts(found)["forced-check", "base"] == "no gain"
    for event in ("CheckBeforeSubmit", "RevisionAfterFailure"):
        assert rate(found, WEIGHTED, event) > rate(found, CLONED, event) + 0.1
    assert {each["episodes"] for each in found["controllers"].values()} == {180}
    assert list(found["controllers"]["base"]["maturity"]) == ["0.25", "0.30", "0.35"]
    page = (tmp_path / "report.html").read_text()
    assert all(part in page for part in ("Training loss", "EarlySubmit at 0.35", "scripted"))
    assert json.loads((tmp_path / "summary.json").read_text())["mdp"] == found


def test_it_learns_to_check_where_base_never_does(tmp_path):
    base = "draft,retrieve,revise,submit"
    collect_buffer(CRM, improves_after_a_check, out=tmp_path, base=base, concurrency=1)
    # A buffer of 640 episodes needs more passes than the 1,600 that the default is for.
    trained = train_controllers(tmp_path, seeds=1, epochs=100)
    records = read_records(tmp_path / "buffer.jsonl")
    moves = (record.evidence["mdp"]["moves"] for record in records)
    drafted = [each[1]["features"] for each in moves if each[0]["action"] == "draft"][:50]
    weighted, cloned = (
        np.mean([trained[f"{name}-seed0"].probabilities(features)[4] for features in drafted])
        for name in (WEIGHTED, CLONED)
    )
    print(f"The chance of a check after the first draft: {weighted:.3f}, cloned {cloned:.3f}")
    assert weighted > max(3 * cloned, 0.1)


def test_no_gain_is_claimed_where_a_check_does_not_help(tmp_path):
    found = pipeline(tmp_path, NeverImproves())
    assert len(found["comparisons"]) == 4 and "gain" not in verdicts(found).values()
    assert 0.3 < found["controllers"]["base"]["reward"]["estimate"] < 0.7


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ([1] * 5, "too few tasks"),
        ([1] * 6, "gain"),
        ([-1] * 6, "loss"),
        ([0.04] * 9, "no gain"),
        ([1] + [0] * 7, "no gain"),
    ],
)
def test_a_verdict_counts_tasks_and_not_rollouts(changes, verdict):
    record, comparison = next(read_records(SAMPLE / "buffer.jsonl")), Comparison()
    for task, change in [*enumerate(changes)] * 10:
        for name, reward in (("base", max(0, -change)), (WEIGHTED, max(0, change))):
            comparison.add(replace(record, task=str(task), harness=name, reward=reward))
        comparison.add(replace(record, task=str(task), harness=WEIGHTED, reward=None))
    (found,) = comparison.summary()["comparisons"]
    assert found["verdict"] == verdict
    assert found["reward"]["estimate"] == pytest.approx(np.mean(changes))


def test_unscored_episodes_and_their_order_teach_nothing():
    def learnt(records):
        return next(fit(Buffer.of(records), WEIGHTED, 0)).to_dict()["network"]

    records = list(read_records(SAMPLE / "buffer.jsonl"))
    failed = [replace(each, score=None, reward=None, seed=1) for each in records]
    assert learnt(records) == learnt(failed + records[::-1])
    assert learnt(records) != learnt([replace(records[0], reward=0.5), *records[1:]])


def test_each_stage_resumes_and_only_a_new_controller_is_played_again(tmp_path):
    is_down = True

    def model(prompt):
        if is_down and "Add " in asked(prompt):
            raise ConnectionError("gone")
        return solves(prompt)

    def lines(name):
        return (tmp_path / name).read_text().splitlines()

    first = collect_buffer(CRM, model, out=tmp_path, rollouts=1, concurrency=2)
    assert first["unscored"] == 8 and "gone" in first["error"]
    kept, is_down = {line for line in lines("buffer.jsonl") if "gone" not in line}, False
    assert collect_buffer(CRM, model, out=tmp_path, rollouts=2, concurrency=2)["unscored"] == 0
    assert len(lines("buffer.jsonl")) == 64 and kept < set(lines("buffer.jsonl"))
    for changed in ({"epsilon": 0.5}, {"max_steps": 5, "seed": 1}):
        with pytest.raises(UsageError, match=f"{next(iter(changed))} was"):
            collect_buffer(CRM, model, out=tmp_path, **changed)

    for epochs, stored in ((2, 4), (2, 4), (3, 6)):
        train_controllers(tmp_path, seeds=1, epochs=epochs)
        summary = evaluate_controllers(tmp_path, model, rollouts=1, limit=1)
        assert (summary["episodes"], len(lines("evaluation.jsonl"))) == (4, stored)


def test_a_buffer_with_nothing_to_learn_says_so(tmp_path, capsys):
    collect_buffer(CRM, solves, out=tmp_path, rollouts=2, limit=2, epsilon=0)
    code, said, _ = run_command(capsys, f"mdp train {tmp_path} --seeds 1")
    assert code == 0 and "every weight is 1" in said
    first, second = map(load_controller, (tmp_path / "controllers").iterdir())
    assert first.to_dict()["network"] == second.to_dict()["network"]


def test_a_new_training_replaces_the_old_but_not_a_users_copy(small):
    train_controllers(small, seeds=2, epochs=4, checkpoint_every=2)
    summary = evaluate_controllers(small, solves, rollouts=1, limit=1)
    assert summary["mdp"]["controllers"][f"{WEIGHTED}@2"]["episodes"] == 2
    assert "trained for another model" in summary["mdp"]["notes"][-1]
    assert "Reward on held-out tasks" in (small / "report.html").read_text()
    shutil.copy(small / "controller.json", small / "controllers" / f"{WEIGHTED}-seed0 copy.json")
    train_controllers(small, seeds=1, epochs=1)
    left = {path.stem for path in (small / "controllers").iterdir()}
    assert left == {f"{WEIGHTED}-seed0", f"{WEIGHTED}-seed0 copy", f"{CLONED}-seed0"}


def test_training_and_test_tasks_stay_apart(small):
    evaluate_controllers(small, solves, rollouts=1)
    trained, tested = (
        {r.task for r in read_records(small / f"{name}.jsonl")} for name in ("buffer", "evaluation")
    )
    assert len(tested) == 8 and not trained & tested
    with pytest.raises(UsageError, match="no train tasks"):
        collect_buffer(CRM, solves, out=small, tasks="crm:test")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"mdp":', '"other":', "not played in a Harness MDP"),
        ('"mdp":{"version":1', '"mdp":{"version":2', "upgrade"),
        ('"action":"draft"', '"action":"dance"', "damaged"),
        ('"features":[0.0,', '"features":[NaN,', "damaged"),
        ('"max_steps":10', '"max_steps":"ten"', "max_steps"),
        ('"epsilon":0.25', '"epsilon":0.5', "mixes runs"),
    ],
)
def test_a_damaged_buffer_is_refused_and_the_controllers_are_kept(small, old, new, cause):
    buffer = small / "buffer.jsonl"
    buffer.write_text(buffer.read_text().replace(old, new, 1))
    with pytest.raises(UsageError, match=f"buffer.jsonl.*{cause}"):
        train_controllers(small)
    assert len(list((small / "controllers").iterdir())) == 1


def test_the_stored_buffer_trains_the_stored_controller(small):
    stored = load_controller(small / "controllers" / f"{WEIGHTED}-seed0.json")
    train_controllers(small, seeds=1)
    features = State().features()
    again = load_controller(small).probabilities(features)
    assert again == pytest.approx(stored.probabilities(features), abs=1e-3)


def test_the_commands_say_what_is_missing(tmp_path, capsys):
    code, _, error = run_command(capsys, f"mdp train {tmp_path}")
    assert code == 2 and "mdp collect` first" in error
    with ModelServer(lambda request: failure(500)) as server:
        model = f"--model scripted --base-url {server.url} --retries 0"
        code, _, error = run_command(capsys, f"mdp evaluate {tmp_path} {model}")
        assert code == 2 and "mdp train` first" in error
        collect = f"mdp collect {model} --out {tmp_path} --limit 1 --runs 1 --epsilon 0 --env"
        code, _, error = run_command(capsys, f"{collect} HarnessScaled-CRM-v0")
        assert code == 2 and CRM in error
        code, said, _ = run_command(capsys, f"{collect} {CRM}")
        assert code == 1 and "1 unscored" in said
    code, _, error = run_command(capsys, f"mdp train {tmp_path}")
    assert code == 2 and "no scored episode" in error


def test_the_examples_in_the_docs(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (commands,) = examples("docs/mdp.md", "bash")
    smaller = {
        "collect": "--limit 2 --runs 2",
        "train": "",
        "evaluate": "--limit 2 --runs 1",
    }
    with ModelServer(solves, model="my-model") as server:
        for line in commands.replace("http://localhost:8000/v1", server.url).splitlines():
            words = line.removeprefix("harness-gym ")
            code, said, error = run_command(capsys, f"{words} {smaller[words.split()[1]]}")
            assert code == 0, error
    assert "too few tasks to claim a gain" in said and "report.html" in said
    for block in examples("docs/mdp.md"):
        exec(block, {})


def test_an_evaluation_with_no_score_fails_and_says_why(small, capsys):
    with ModelServer(lambda request: failure(500)) as server:
        model = f"--model scripted --base-url {server.url} --retries 0"
        code, said, error = run_command(
            capsys, f"mdp evaluate '{small}' {model} --limit 1 --runs 1"
        )
    assert code == 1 and "One reason for no score" in said, error
