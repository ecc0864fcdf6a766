import itertools
import json
import random

import pytest

from harness_gym.controllers import load_controller
from harness_gym.controllers.levers import STATIC, LeverController, Levers, Weights, read_log
from harness_gym.controllers.levers.memory import Example
from harness_gym.controllers.tuning import Tuning, confirm, tune
from harness_gym.rollouts import CollectionError, read_records
from harness_gym.runs.folder import StoredRun
from harness_space import UsageError
from support.chat import call
from support.clerk import FAMILY, HELD_OUT, TRAINING, clerk, needs_a_plan, no_time
from support.planted import has_opaque_tools, tally_policy
from support.tally import tally_env

ID = "HarnessLevers-CRM-v0"
QUIET = {"concurrency": 1, "clock": no_time, "scripted": True, "model": "clerk"}


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes longer than a whole scripted run."""
    monkeypatch.setattr("harness_gym.report.Report.write", lambda report, folder: None)


def records(folder):
    return list(read_records(folder / "episodes.jsonl"))


def test_it_finds_and_confirms_the_lever_that_matters(tmp_path):
    result = tune(ID, needs_a_plan, out=tmp_path, budget=60, **QUIET)
    assert result.improved and Levers.of(result.best).planning_policy != "none"
    assert (result.episodes, result.held_out_tasks, result.score_gain.estimate) == (60, 8, 1)
    for record in records(tmp_path):
        assert record.task in (TRAINING if record.labels["phase"] == "search" else HELD_OUT)
    assert len(read_log(tmp_path)) == 60
    assert load_controller(tmp_path).choose("Add Ann").levers.name == result.best
    page = (tmp_path / "report.html").read_text()
    assert "Learning curve" in page and "planning_policy = brief_plan" in page
    assert json.loads((tmp_path / "tuning.json").read_text())["gain"]["low"] > 1


def test_it_says_so_when_luck_alone_made_a_winner(tmp_path, no_plots):
    coin, lucky = random.Random(0), [False]

    def gambler(observation):
        if len(observation["messages"]) == 2:
            lucky[0] = coin.random() < 0.5
        return clerk(observation) if lucky[0] else "I cannot."

    result = tune(ID, gambler, out=tmp_path, budget=60, **QUIET)
    assert (result.improved, result.best) == (False, STATIC.name)
    assert result.candidate != STATIC.name and result.gain.low < 0
    assert result.verdict.startswith("Nothing beat the starting point")
    assert load_controller(tmp_path).choose("Add Ann").levers == STATIC
    again = confirm(ID, gambler, load_controller(tmp_path), out=tmp_path / "again", **QUIET)
    assert (again.candidate, again.episodes) == (result.candidate, 16)


def test_a_few_held_out_tasks_prove_nothing(tmp_path, no_plots):
    result = tune(ID, needs_a_plan, out=tmp_path, budget=46, confirm_pairs=3, **QUIET)
    assert result.gain.low > 0 and not result.improved
    assert "needs 6" in result.verdict


def test_it_tunes_a_harness_space(tmp_path, no_plots):
    policy = tally_policy(lambda request: 10 * has_opaque_tools(request))
    result = tune(tally_env, policy, out=tmp_path, budget=42, start="S0T2O0C0W0", count=30)
    assert result.improved and "T2" not in result.best
    assert result.gain.estimate == pytest.approx(0.5)


@pytest.mark.parametrize("optimiser", ["effects", "random"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, no_plots, optimiser):
    calls, limit = [], [30]

    def mortal(observation):
        calls.append(1)
        if len(calls) > limit[0]:
            raise ConnectionError("gone")
        return needs_a_plan(observation)

    options = {"budget": 36, "optimiser": optimiser, **QUIET}
    whole = tune(ID, needs_a_plan, out=tmp_path / "whole", **options)
    with pytest.raises(CollectionError, match="gone"):
        tune(ID, mortal, out=tmp_path, **options)
    limit[0] = 10**6
    assert tune(ID, mortal, out=tmp_path, **options) == whole
    assert len(read_log(tmp_path)) == whole.episodes
    calls.clear()
    assert tune(ID, mortal, out=tmp_path, **options) == whole
    assert not calls
    for change in ({"seed": 1}, {"optimiser": "bandit"}, {"weights": {"tokens": 0}}):
        with pytest.raises(UsageError, match="other settings"):
            tune(ID, mortal, out=tmp_path, **options | change)


@pytest.mark.parametrize("finished", [(0, 1, 3, 5, 6), (*range(17), 19)])
def test_a_concurrent_run_resumes_with_nothing_lost_or_doubled(tmp_path, no_plots, finished):
    """A crash leaves gaps where episodes were running, and a log that lags behind the records."""
    options = {**QUIET, "budget": 24, "confirm_pairs": 2, "concurrency": 4}
    tune(ID, needs_a_plan, out=tmp_path / "whole", **options)
    whole = {r.labels["episode"]: r for r in records(tmp_path / "whole") if r.task in TRAINING}
    lines = [json.dumps(whole[number].to_dict()) + "\n" for number in finished]
    (tmp_path / "episodes.jsonl").write_text("".join(lines))

    result = tune(ID, needs_a_plan, out=tmp_path, **options)
    played = records(tmp_path)
    assert played[: len(finished)] == [whole[number] for number in finished]
    searched = sorted((r.labels["episode"], r.harness) for r in played if r.task in TRAINING)
    assert [number for number, _ in searched] == list(range(20))
    assert searched[:18] == [(number, whole[number].harness) for number in range(18)]
    assert result.episodes == len(played) == len(read_log(tmp_path)) == 24
    assert len(load_controller(tmp_path).to_dict()["history"]) == 20


def test_a_concurrent_run_resumes_after_its_model_fails(tmp_path, no_plots):
    calls = itertools.count()

    def mortal(observation):
        if next(calls) >= 20:
            raise ConnectionError("gone")
        return clerk(observation)

    options = {**QUIET, "budget": 30, "confirm_pairs": 0, "concurrency": 4, "optimiser": "bandit"}
    with pytest.raises(CollectionError, match="gone"):
        tune(ID, mortal, out=tmp_path, **options)
    before = [record for record in records(tmp_path) if record.score is not None]
    result = tune(ID, clerk, out=tmp_path, **options)
    scored = [record for record in records(tmp_path) if record.score is not None]
    assert before and scored[: len(before)] == before
    assert (result.episodes, result.unscored) == (30, 0)
    logged = sorted((row["episode"], row["reward"]) for row in read_log(tmp_path))
    assert logged == sorted((record.labels["episode"], record.reward) for record in scored)
    assert [number for number, _ in logged] == list(range(30))


def test_rewards_under_other_weights_or_from_another_run_are_never_mixed_in(tmp_path, no_plots):
    options = {"out": tmp_path, "budget": 2, "confirm_pairs": 0, **QUIET}
    tune(ID, clerk, weights=Weights(tokens=0), **options)
    with pytest.raises(UsageError, match=r"weight of tokens was 0\.0 and is now 5"):
        tune(ID, clerk, weights=Weights(tokens=5), **options)
    for name in ("episodes.jsonl", "controller.json"):
        (tmp_path / name).unlink()
    with pytest.raises(UsageError, match=r"log\.sqlite of another run"):
        tune(ID, clerk, **options)


def test_the_cap_on_violations_stops_the_run(tmp_path, no_plots):
    def rogue(observation):
        return call("no_such_tool", {})

    result = tune(ID, rogue, out=tmp_path, max_violations=3, **QUIET)
    assert (result.episodes, result.best) == (3, STATIC.name)
    assert "cap on rule violations" in result.verdict and "3 of the budget's 120" in result.verdict


def test_it_says_why_it_left_some_of_the_budget(tmp_path, no_plots):
    result = tune(ID, clerk, out=tmp_path, budget=8, optimiser="static", **QUIET)
    assert "It played 6 of the budget's 8 episodes, since where the choice is" in result.verdict


def test_a_limit_samples_each_side_of_the_split(tmp_path, no_plots):
    options = {"budget": 12, "confirm_pairs": 3, "optimiser": "static", **QUIET}
    tune(ID, clerk, out=tmp_path / "run", limit=2, **options)
    tasks = {record.task for record in records(tmp_path / "run")}
    assert (len(tasks & {*TRAINING}), len(tasks & {*HELD_OUT})) == (2, 2)
    with pytest.raises(UsageError, match="limit was 2"):
        tune(ID, clerk, out=tmp_path / "run", **options)
    controller = load_controller(tmp_path / "run")
    assert confirm(ID, clerk, controller, out=tmp_path / "again", limit=3, **QUIET).episodes == 3


def test_a_baseline_lends_its_demonstrations_and_its_levers(tmp_path, no_plots):
    shown = Example("other", "A shown request", "Final message: Done.", True)
    baseline = LeverController("crm", FAMILY.subtypes, "static", demonstrations=[shown])
    options = {"budget": 10, "confirm_pairs": 0, "optimiser": "bandit", "baseline": baseline}
    tune(ID, clerk, out=tmp_path, **options, **QUIET)
    played = records(tmp_path)
    assert sum(record.harness == STATIC.name for record in played) >= 7
    assert all(shown.request in record.steps[0].added[1]["content"] for record in played)


@pytest.mark.parametrize(
    "mistake",
    [
        {"optimiser": "best"},
        {"start": "x"},
        {"confirm_pairs": 60},
        {"tasks": "crm:train"},
        {"limit": 0},
    ],
)
def test_mistakes_are_refused_before_any_episode(tmp_path, mistake):
    with pytest.raises(UsageError):
        tune(ID, clerk, out=tmp_path / "run", **mistake)
    assert not (tmp_path / "run").exists()


def test_a_report_holds_the_last_confirmation_alone_and_survives_a_refusal(tmp_path):
    options = {"out": tmp_path, "confirm_pairs": 2, **QUIET}
    tune(ID, needs_a_plan, budget=8, **options)
    result = tune(ID, needs_a_plan, budget=10, **options)
    with pytest.raises(UsageError, match="holds a search of 6 episodes"):
        confirm(ID, needs_a_plan, load_controller(tmp_path), out=tmp_path, **QUIET)
    assert StoredRun.at(tmp_path).report().played == result.episodes < len(records(tmp_path))
    assert Tuning.read(tmp_path).to_dict() == result.to_dict()
