"""Failures, a judge, training, three runs and sub-agents, in real browsers. Models are scripts."""

import json

import pytest

from harness_gym.evaluation import compare, evaluate
from harness_gym.report.behaviour import JUDGED
from harness_gym.report.curves import training_report
from harness_gym.rollouts.record_file import encode
from harness_gym.training.episode_log import EpisodeLog
from harness_space import load_space
from support import sub_agents
from support.episodes import MARKUP, episode
from support.planted import TellingEnv, is_under, tally_policy, task_of
from support.playing import BASE
from support.report_page import FIRST_ROW, TWICE

pytestmark = [pytest.mark.heavy, TWICE, pytest.mark.filterwarnings("ignore:the (space|judge)")]

OPAQUE = "S0T2O0C0W0"


def flaky(request):
    """Under T2, its server fails at once on t0 and after a call on t1, and the rest score 0."""
    calls = sum(message["role"] == "tool" for message in request["messages"])
    if is_under(request, "T2") and task_of(request) == f"t{calls}" and calls < 2:
        raise ConnectionError(f"the server went away {MARKUP}")
    return tally_policy(lambda each: 20 * is_under(each, "T2"))(request)


def judge(request):
    transcript = request["messages"][1]["content"]
    if f"t0 under {BASE}" in transcript:
        return "I cannot say."
    handling = 1 if f"t3 under {OPAQUE}" in transcript else 3 if OPAQUE in transcript else 5
    grades = {"interface_handling": handling, "error_recovery": None}
    return json.dumps(dict.fromkeys(JUDGED, 5) | grades)


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    out = tmp_path_factory.mktemp("judged")
    evaluate(TellingEnv, flaky, out=out, count=4, harnesses=[BASE, OPAQUE], judge=judge)
    return out


def test_an_unscored_episode_shows_its_failure_and_is_not_blamed_on_the_model(page, judged):
    page.open(judged)
    assert page.text("article h3") == "Too many episodes have no score"
    assert (page.find_all("#score"), len(page.find_all("#map-table .unscored"))) == ([], 2)
    for row, words in [
        (1, "They part at the start: the first fails with no score, and the second calls"),
        (2, "They make the same call, and then part: the first fails with no score, and"),
    ]:
        page.click("article a")
        assert page.listed == "2 episodes"
        page.click(f"#episode-table tr:nth-child({row}) a")
        assert page.pair == [[OPAQUE, "unscored"], [BASE, "100.0"]]
        assert page.text("#viewer-parting").startswith(words)
        assert page.text(".parting + [data-role=failure]").endswith(f"went away {MARKUP}")
        assert page.is_in_view("[data-role=failure] summary")
        assert not page.find_all("[data-role=system] .tag")
        page.close_transcripts()


def test_a_judge_s_low_score_stands_out_and_leads_to_the_worst_episodes(page, judged):
    page.open(judged)
    assert "put to it: 6. Without a usable verdict, and left out: 1." in page.text("#judged + p")
    assert page.texts("#judged ~ .card tbody tr")[-1].endswith("1.00 0.40 1.00 1.00 1.00 \u2013")
    marked = "#judged ~ .card td[style]:not([style$='0.0'])"
    assert page.texts(marked) == ["0.40"]
    page.click(f"{marked} a")
    assert page.texts("[data-heading=Model-judged]") == ["0.20", "0.60", "\u2013", "\u2013"]
    page.click(FIRST_ROW)
    assert (page.pair[0], page.text("#viewer-title")) == ([OPAQUE, "0.0"], "t3")
    assert "Model-judged: instruction following 1.00, interface handling 0.20," in page.text(
        ".pane > p"
    )


def test_a_training_run_is_read_by_its_steps(page, tmp_path):
    log = EpisodeLog(tmp_path, load_space())
    for step, score in [(1, 0.0), (2, 0.0), (9, 1.0), (10, 1.0)]:
        log.add(step, [episode("a", BASE, score), episode("b", OPAQUE, score / 2)])
    log.add(10, [episode("c", BASE, 0.5)], validation=True)
    page.open(training_report(tmp_path)[0].rewrite(tmp_path / "report"))
    assert "Training scores 0.0 at step 1, and 75.0 at step 10." in page.text("header")
    assert (
        page.run("return [...document.images].map((each) => each.naturalWidth > 0)") == [True] * 11
    )
    assert not page.find_all("#findings, #effects")
    assert "--judge-model" not in page.text("main") and "a gap of" not in page.text("main")
    assert page.texts("td[data-heading=Step]")[1:4] == ["10", "10, validation", "9"]

    assert page.texts(".paired :checked") == ["training before step 9", "training from step 9"]
    page.click("#paired-list a")
    assert page.pair == [[BASE, "0.0", "step 1"], [BASE, "100.0", "step 9"]]
    page.close_transcripts()
    page.click("#episode-add option[value='step=1']")
    assert page.listed == "2 episodes"


def test_three_runs_share_an_axis_and_each_opens_beside_the_first(page, tmp_path):
    scores = {"step-0": 0.1, "step-100": 0.2, "step-200": 0.9}
    for name, score in scores.items():
        records = (episode(f"t{n}", h, score + n / 100) for n in range(8) for h in (BASE, OPAQUE))
        (tmp_path / name).mkdir()
        (tmp_path / name / "episodes.jsonl").write_bytes(b"".join(map(encode, records)))
    compare(*(tmp_path / name for name in scores), out=tmp_path / "out")
    page.open(tmp_path / "out")
    assert page.text(".finding h3").startswith('"step-200" scores highest')
    first, second = page.texts("#section-4 .axis")
    assert first == second
    assert page.texts("#map-table thead th") == list(scores)
    assert page.texts(".paired :checked") == ["step-0", "step-200"]
    for link, run in [
        ("#map-table td:nth-child(3) a", "step-100"),
        ("#map-table td:nth-child(4) a", "step-200"),
    ]:
        page.click(link)
        assert [name[:2] for name in page.pair] == [[run, BASE], ["step-0", BASE]]
        page.close_transcripts()


@pytest.fixture(scope="module")
def delegated(tmp_path_factory):
    out = tmp_path_factory.mktemp("delegated")
    evaluate(sub_agents.register(), sub_agents.scripted, out=out, harnesses="S0T0O0,S0T2O0")
    return out


def test_each_sub_agent_s_conversation_is_set_apart_from_its_parent_s(page, delegated):
    page.open(delegated)
    page.click("#paired-list a")
    assert page.pair == [["S0T0O0", "100.0"], ["S0T2O0", "0.0"]]
    assert page.text("#viewer-parting").endswith("the second calls look_up (unknown tool).")
    left = "[data-side=left]"
    asides = dict.fromkeys(page.texts(f"{left} .conversation"))
    assert list(asides) == ["side call", "conversation 2", "conversation 3"]
    assert page.texts(f"{left} .entry:not(.aside, [data-role=tools]) .body") == [
        "Another conversation begins.",
        "You run the desk.",
        "Give Ada the codes of both lockers.",
        *("locker: 1", "locker: 2"),
        "An earlier conversation goes on.",
        *("tulip", "aster", "tulip, aster"),
    ]
    assert "rewritten" not in page.transcripts[0]
