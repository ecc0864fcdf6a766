import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from harness_gym.controllers import load_controller
from harness_gym.controllers.levers import (
    STATIC,
    LeverController,
    Levers,
    TrajectoryLog,
    compile_static,
    detect_drift,
    read_log,
    score_on_log,
)
from harness_gym.controllers.levers.env import task_features
from harness_gym.controllers.levers.reward import TERMS
from harness_gym.controllers.tuning import Tuning
from harness_space import UsageError
from support.chat import call
from support.clerk import FAMILY, TRAINING, clerk, metered, needs_a_plan

ID = "HarnessLevers-CRM-v0"
SAMPLES = Path(__file__).parents[1] / "samples" / "levers-v1"
FEATURES = task_features("crm", FAMILY.subtypes, "update", 12, 6)


def new_controller(*arguments, **options):
    return LeverController("crm", FAMILY.subtypes, *arguments, **options)


def train(env, controller, episodes):
    env.reset(seed=0)
    for _ in range(episodes):
        features, _ = env.reset()
        env.step(controller.decide(features, explore=True).levers)
        controller.learn(env.unwrapped.record)
    return controller


@pytest.mark.parametrize("name", ["effects", "random", "bandit", "reinforce", "static"])
def test_a_saved_controller_decides_as_it_did(make, tmp_path, name):
    controller = train(make(ID, policy=needs_a_plan), new_controller(name), 24)
    loaded = load_controller(controller.save(tmp_path / "é 1" / "controller.json").parent)
    assert loaded.to_dict() == controller.to_dict()
    for subtype in (*FAMILY.subtypes, ""):
        assert loaded.choose("Add Ann", subtype=subtype) == controller.choose(
            "Add Ann", subtype=subtype
        )


def test_the_stored_samples_open():
    assert load_controller(SAMPLES).choose("Add Ann").levers == STATIC
    assert [row["success"] for row in read_log(SAMPLES)] == [1, 1]
    assert Tuning.read(SAMPLES).best == STATIC.name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_controller_survives_an_editor(tmp_path, encoding):
    text = (SAMPLES / "controller.json").read_text().replace("\n", "\r\n")
    (tmp_path / "controller.json").write_bytes(text.encode(encoding))
    assert load_controller(tmp_path).to_dict() == load_controller(SAMPLES).to_dict()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"version": 1', '"version": 2', "upgrade"),
        ('"version": 1', '"version": "1"', "version should be a whole number"),
        ('"levers"', '"lever"', "unknown kind"),
        ('"static"', '"best"', "no optimiser"),
        ('"action": 325', '"action": 729', "history.0.action"),
        ('"seed": 0', '"seed": NaN', "NaN"),
        ("{", "[" * 100_000, "too deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_controller_is_named(tmp_path, old, new, complaint):
    path = tmp_path / "controller.json"
    path.write_text((SAMPLES / "controller.json").read_text().replace(old, new, 1))
    with pytest.raises(UsageError, match=f"controller.json.*{complaint}"):
        load_controller(path)


def test_an_unscored_episode_teaches_nothing(make):
    controller = train(make(ID, policy=lambda observation: 1 / 0), new_controller(), 3)
    assert controller.to_dict() == new_controller().to_dict()


def test_low_confidence_goes_to_a_person(make):
    controller, asked = new_controller("static"), []
    controller.min_confidence = 0.7
    controller.ask_person = lambda decision: asked.append(decision) or Levers.of(728)
    decision = controller.choose("Add Ann")
    assert (decision.by_person, decision.levers.index, asked[0].levers) == (True, 728, STATIC)
    env = make(ID, policy=clerk).unwrapped
    for task in TRAINING[:3]:
        controller.learn(env.play(clerk, task, STATIC, 0))
    sure = controller.choose("Add Ann", subtype=FAMILY.profile(TRAINING[0]).subtype)
    assert (sure.by_person, sure.confidence) == (False, 0.75)
    assert controller.choose("Merge", subtype=FAMILY.profile(TRAINING[-1]).subtype).by_person


def test_the_cap_on_violations_ends_exploration(make):
    env = make(ID, policy=lambda observation: call("no_such_tool", {}))
    controller = train(env, new_controller("random", max_violations=3), 2)
    assert controller.decide(FEATURES, explore=True).levers != STATIC
    train(env, controller, 1)
    assert {controller.decide(FEATURES, explore=True).levers for _ in range(5)} == {STATIC}


def test_the_log_keeps_each_episode_as_it_ends(make, tmp_path):
    env, path = make(ID).unwrapped, tmp_path / "a?b #1.sqlite"
    log = TrajectoryLog(path, "run'); DROP TABLE episodes; --", "random", "scripted")
    log.add(env.play(lambda observation: 1 / 0, TRAINING[0], STATIC, 5), 0, 0.25)
    assert read_log(path) == []
    record = env.play(metered(clerk), TRAINING[0], STATIC, 5)
    for _ in range(2):
        log.add(record, 0, 0.25)
    (row,) = read_log(path)
    assert {term: row[term] for term in TERMS} == record.terms
    assert (row["action"], row["max_steps"], row["probability"]) == (325, 4, 0.25)
    assert (row["split"], row["seed"], row["reward"]) == ("train", 5, record.reward)
    with closing(sqlite3.connect(path)) as database, database:
        (outputs,) = database.execute("SELECT raw_outputs FROM episodes").fetchone()
        database.execute("UPDATE episodes SET probability = 0")
    assert json.loads(outputs)[-1]["content"] == FAMILY.solution(TRAINING[0]).answer
    with pytest.raises(UsageError, match="row 1"):
        read_log(path)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("features = '{}'", "features: .* valid list"),
        ("features = '[1e999]'", "features.0: "),
        ("weights = NULL", "weights: "),
        ("reward = 1e308", "reward: "),
        ("tokens = '1,5'", "terms.tokens: "),
        ("action = 729", "action: "),
        ("probability = 1e-320", "probability: "),
    ],
)
def test_a_damaged_row_is_named_with_its_column(tmp_path, change, complaint):
    path = shutil.copy(SAMPLES / "log.sqlite", tmp_path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"UPDATE episodes SET {change} WHERE rowid = 2")
    with pytest.raises(UsageError, match=f"log.sqlite, row 2: {complaint}"):
        read_log(path)


def test_a_log_opens_after_a_crash_in_the_middle_of_a_write(tmp_path):
    live = shutil.copytree(SAMPLES, tmp_path / "live")
    with closing(sqlite3.connect(live / "log.sqlite")) as database:
        database.execute("PRAGMA cache_size = 1")
        database.execute("UPDATE episodes SET reward = 9, raw_outputs = zeroblob(500000)")
        crashed = shutil.copytree(live, tmp_path / "crashed")
    assert read_log(crashed) == read_log(SAMPLES)


def test_another_file_is_not_taken_for_a_log(tmp_path):
    (tmp_path / "text").write_text("not a database, but long enough to be looked at")
    damaged = (SAMPLES / "log.sqlite").read_bytes().replace(b"CREATE TABLE", b"CREATE \x92ABLE")
    (tmp_path / "damaged").write_bytes(damaged)
    with closing(sqlite3.connect(tmp_path / "other")) as database:
        database.execute("CREATE TABLE mine (x)")
    for path in tmp_path.iterdir():
        before = path.read_bytes()
        for use in (read_log, lambda path: TrajectoryLog(path, "run")):
            with pytest.raises(UsageError, match=path.name):
                use(path)
        assert path.read_bytes() == before


def simulated_log(seed, choose, drop=0.0, episodes=300):
    """The reward is 1 with tools and 0 without, less `drop` in the last quarter."""
    random, rows = np.random.default_rng(seed), []
    for number in range(episodes):
        action, probability = choose(random, number)
        reward = (Levers.of(action).tool_policy != "never") + random.normal(0, 0.3)
        reward -= drop * (number >= 0.75 * episodes)
        row = {"domain": "crm", "weights": {}, "task_id": str(number % 30), "features": FEATURES}
        row |= {"action": action, "probability": probability, "reward": reward}
        rows.append(row | dict.fromkeys(TERMS, 0.0) | {"success": reward})
    return rows


def uniform(random, number):
    return int(random.integers(729)), 1 / 729


def test_replay_scores_a_controller_that_never_ran():
    rows = simulated_log(0, uniform)
    for start, truth in ((STATIC, 1), (Levers.of(0), 0)):
        score = score_on_log(new_controller("static", start=start), rows)
        assert score.modelled.low < truth < score.modelled.high < score.modelled.low + 0.6
        assert score.weighted is None


def test_replay_weighs_by_the_logged_probability():
    rows = simulated_log(0, lambda random, number: (STATIC.index, 1.0), episodes=40)
    for number, row in enumerate(rows):
        row["reward"], row["probability"] = (1.0, 0.9) if number < 36 else (0.0, 0.1)
    score = score_on_log(new_controller("static"), rows)
    assert (score.matched, score.weighted.estimate) == (40, pytest.approx(0.5))


def test_drift_is_found_and_learning_is_not_taken_for_it():
    def improving(random, number):
        return uniform(random, number) if number < 200 else (STATIC.index, 1.0)

    drift = detect_drift(simulated_log(0, uniform, drop=0.3))
    assert drift.drifted == ("reward", "success")
    assert drift.changes["reward"].low < -0.3 < drift.changes["reward"].high
    assert detect_drift(simulated_log(0, improving)).drifted == ()
    with pytest.raises(UsageError, match="needs 20"):
        detect_drift(simulated_log(0, uniform, episodes=19))


def test_compiling_without_dspy_names_the_extra(make, monkeypatch):
    monkeypatch.setitem(sys.modules, "dspy", None)
    with pytest.raises(UsageError, match=r"\.\[dspy\]"):
        compile_static(make(ID, policy=clerk))
