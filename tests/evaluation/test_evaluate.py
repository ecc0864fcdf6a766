import json

import pytest

from harness_gym.evaluation import compare, evaluate
from harness_gym.evaluation.comparison.compare import compared
from harness_gym.policies import OpenAIPolicy
from harness_gym.rollouts import CollectionError, read_records
from harness_gym.rollouts.record_file import encode
from harness_gym.runs.folder import StoredRun
from harness_space import UsageError, harness_set
from support.episodes import episode
from support.model_server import ModelServer
from support.pages import examples
from support.planted import TellingEnv, has_opaque_tools, is_under, noise, tally_policy, task_of
from support.tally import tally_env
from support.tasks import PROJECT

STEADY = tally_policy(lambda request: 0)
WEAK = tally_policy(lambda request: 8 * has_opaque_tools(request))


def run(out, policy=STEADY, **arguments):
    return evaluate(tally_env, policy, out=out, concurrency=2, **arguments)


def played(out):
    return list(read_records(out / "episodes.jsonl"))


def test_an_interaction_behind_a_server_gives_no_false_main_effect(tmp_path):
    script = tally_policy(lambda request: 6 * is_under(request, "O2", "W1") + noise(request, 1))
    with ModelServer(script) as server:
        policy = OpenAIPolicy(server.model, server.url, "unused")
        summary = evaluate(TellingEnv, policy, out=tmp_path, count=12, base=False, concurrency=2)
        policy.close()
    found = [finding["term"] for finding in summary["findings"]]
    assert found[0] == "O2:W1"
    assert set(found) == {"O2:W1", "O2", "W1"}
    assert summary["interactions"]["O2:W1"]["estimate"] == pytest.approx(-0.3, abs=0.04)
    assert summary["model"] == "scripted"


def test_the_papers_protocol_keeps_base_episodes_out_of_the_score(tmp_path):
    summary = run(tmp_path, WEAK, harnesses="heldout", runs=3, count=2)
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert summary["episodes"] == 2 * 18 * 3
    assert set(summary["harnesses"]) == {harness.name for harness in harness_set("heldout")}
    assert summary["score"] == pytest.approx(1 - 0.4 / 3)
    assert summary["base_gap"]["estimate"] == pytest.approx(0.4 / 3)
    assert summary["base_gap"]["extra_episodes"] == 2 * 3
    assert len({record.seed for record in played(tmp_path)}) == 2 * 3


def test_listed_harnesses_and_an_envs_own_are_played_as_they_are(tmp_path):
    assert run(tmp_path / "a", harnesses=["S0T2O1C1W2"])["base_gap"] is None
    own = evaluate(lambda: tally_env(harnesses="S1T1O1C1W1"), STEADY, out=tmp_path / "b")
    assert list(own["harnesses"]) == ["S1T1O1C1W1"]
    assert len(played(tmp_path / "a")) == len(played(tmp_path / "b")) == 6


def test_unscored_episodes_are_counted_left_out_and_retried(tmp_path):
    def scripted(request):
        if task_of(request) == "t1":
            raise ConnectionError("no route")
        return STEADY(request)

    summary = run(tmp_path, scripted, count=3)
    assert (summary["episodes"], summary["unscored"], summary["score"]) == (54, 18, None)
    assert {own["score"] for own in summary["realizations"].values()} == {1}
    summary = run(tmp_path, count=3)
    assert (summary["episodes"], summary["unscored"], len(played(tmp_path))) == (54, 0, 57)


def test_a_model_that_has_gone_stops_the_run_which_can_still_be_reported(tmp_path):
    def scripted(request):
        raise ConnectionError("no route")

    with pytest.raises(CollectionError, match=r"run again to resume.*no route"):
        run(tmp_path, scripted, count=30)
    assert len(played(tmp_path)) < 60
    assert "of its 570 episodes" in StoredRun.at(tmp_path).report().notes[0]


def test_a_folder_reports_what_was_asked_last_and_reuses_what_it_can(tmp_path):
    run(tmp_path, limit=1)
    assert run(tmp_path, limit=2)["episodes"] == 36
    assert len(played(tmp_path)) == 38
    summary = run(tmp_path, harnesses="S1T1O1C1W1", seed=5)
    assert summary["episodes"] == 6
    assert StoredRun.at(tmp_path).report().summary == summary


@pytest.mark.parametrize("change", [{"model": "another"}, {"max_turns": 2, "title": "New"}])
def test_another_experiment_is_refused_and_changes_nothing(tmp_path, change):
    run(tmp_path, limit=1)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UsageError, match="somewhere else"):
        run(tmp_path, limit=1, **change)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_harness_that_was_edited_does_not_keep_its_old_scores(tmp_path):
    def run_with(text, harnesses):
        sample = (PROJECT / "tests/samples/space-v1.yaml").read_text()
        (tmp_path / "space.yaml").write_text(sample.replace("Rules:", text))
        return run(tmp_path / "out", space=tmp_path / "space.yaml", harnesses=harnesses, count=1)

    run_with("Be brief.", ["S0O0", "S1O0"])
    assert run_with("Be bold.", ["S0O0"])["score"] == 1
    with pytest.raises(UsageError, match="definition of S1O0 has changed"):
        run_with("Be bold.", ["S1O0"])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"runs": 0}, "runs must be"),
        ({"budget": 2.5}, "budget must be"),
        ({"runs": 1, "budget": 9}, "not both"),
        ({"harnesses": "held-out"}, "heldout"),
        ({"outside": ["opencode"]}, "need a `play`"),
        ({"policy": "gpt"}, "must be a function"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, arguments, complaint):
    with pytest.raises(UsageError, match=complaint):
        run(tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


def test_outside_harnesses_get_the_report_without_effects(tmp_path):
    def play(env, policy, *, task, harness, seed):
        return episode(task, harness, float(harness == "mini"), seed=seed)

    summary = run(tmp_path, None, play=play, outside=["opencode", "mini"], scripted=True)
    assert (summary["effects"], summary["base_gap"], summary["score"]) == ({}, None, 0.5)
    assert summary["harnesses"]["mini"]["score"] == 1
    assert summary["behaviour"]["counts"] == {}
    assert "scripted policy, not from a model" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{", "evaluation.json, line 1, column 2: not valid JSON"),
        ("[" * 100_000, "evaluation.json, line 1: a value is too deep"),
        ('{"format": "harness-gym/evaluation", "version": 2}', "upgrade"),
        ('{"format": "harness-gym/evaluation", "version": 1, "jobs": 3}', "jobs: Input"),
    ],
    ids=["cut", "deep", "newer", "mistyped"],
)
def test_a_damaged_manifest_is_named(tmp_path, text, complaint):
    (tmp_path / "episodes.jsonl").touch()
    (tmp_path / "evaluation.json").write_text(text)
    with pytest.raises(UsageError, match=complaint):
        StoredRun.at(tmp_path)


@pytest.fixture(scope="module")
def before_and_after(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    run(folder / "before", WEAK, count=4)
    run(folder / "after", tally_policy(lambda request: 2 * has_opaque_tools(request)), count=5)
    return folder / "before", folder / "after"


def test_compare_finds_the_effect_that_changed(before_and_after, tmp_path):
    found = compare(*before_and_after, out=tmp_path)
    assert found == json.loads((tmp_path / "comparison.json").read_text())
    assert (found["paired_by"], found["tasks"], found["tasks_left_out"]) == (
        "task and harness",
        4,
        1,
    )
    assert found["change"]["estimate"] == pytest.approx(0.1)
    assert found["base_gap_change"]["estimate"] == pytest.approx(-0.1, abs=0.01)
    changed = {name: term for name, term in found["effect_changes"].items() if term["significant"]}
    assert list(changed) == ["T2"]
    assert [changed["T2"][key] for key in ("first", "second", "estimate")] == [-0.4, -0.1, 0.3]
    assert "T2 goes from -40.0 to -10.0" in (tmp_path / "report.html").read_text()


def test_compare_says_what_went_unscored(tmp_path):
    for name, last in (("first", 1.0), ("second", None)):
        records = [episode("a", "mini", 1.0), episode("b", "mini", last)]
        (tmp_path / name).write_bytes(b"".join(map(encode, records)))
    said = compared([tmp_path / "first", tmp_path / "second"]).text()
    assert '0 of 2 episodes in "first", 1 of 2 episodes in "second".' in said


def test_compare_falls_back_to_tasks_and_refuses_what_it_cannot_pair(before_and_after, tmp_path):
    before, after = before_and_after
    other = tmp_path / "other.jsonl"
    other.write_text(json.dumps(episode("t0", "opencode", 1.0).to_dict()))
    found = compare(before, other)
    assert (found["paired_by"], found["effect_changes"]) == ("task", {})
    assert found["change"]["estimate"] == pytest.approx(0.4 / 3)
    other.write_text(json.dumps(episode("elsewhere", "opencode", 1.0).to_dict()))
    with pytest.raises(UsageError, match="no scored task in common"):
        compare(before, other)
    with pytest.raises(UsageError, match="holds an evaluation"):
        compare(before, after, out=after)


def test_the_examples_in_the_docs_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples("docs/evaluation.md")[1:]:  # The ladder's tests run the first.
        exec(example, names)
    assert names["summary"]["episodes"] > 0
    assert len(list(tmp_path.rglob("report.html"))) == 2
