"""An evaluation's report in real browsers, at a phone's width and at a desktop's."""

import re

import pytest

from harness_gym.evaluation import evaluate
from harness_gym.policies import OpenAIPolicy
from harness_gym.report import Report
from harness_gym.runs.folder import StoredRun
from harness_space import harness_set
from support.broken_servers import BROKEN
from support.chat import call
from support.episodes import MARKUP, episode
from support.model_server import ModelServer
from support.planted import TellingEnv, is_under, noise, tally_policy, task_of
from support.playing import BASE
from support.processes import eventually
from support.report_page import DOWN, ENTER, FIRST_ROW, RIGHT, TAB, TWICE, WIDE
from support.tally import tally_env
from support.tasks import PROJECT

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore:the space 'paper' renames")]

REAL_EPISODES = PROJECT / "tests/samples/episodes-smollm2-v1.jsonl"


def forgetful(request):
    """Under T1 it mostly slips into a tool's plain name. It fails some episodes by chance."""
    if is_under(request, "T1") and len(request["messages"]) > 4 and noise(request, 3):
        return call("add_to_tally", {"amount": 1}, "I will add.")
    if task_of(request) == "t3" and is_under(request, "O2", "W1"):
        raise ConnectionError("the server went away")
    return tally_policy(lambda each: 20 * (noise(each, 4) == 1), answer=MARKUP)(request)


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    """The default design on 12 tasks: its folder, and its episodes."""
    out = tmp_path_factory.mktemp("scripted")
    evaluate(TellingEnv, forgetful, out=out, count=12, max_turns=6, scripted=True, concurrency=1)
    return out, list(StoredRun.at(out).records())


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """Episodes that SmolLM2-1.7B-Instruct played behind llama.cpp."""
    return StoredRun.at(REAL_EPISODES).report().write(tmp_path_factory.mktemp("real"))


@TWICE
@pytest.mark.parametrize("cause", ["overflow", "cut_off", "no_call", "unknown_tools"])
def test_a_mechanical_cause_and_its_fix_come_first(page, tmp_path, cause):
    reply, headline, fix = BROKEN[cause]
    with ModelServer(reply) as server:
        policy = OpenAIPolicy(server.model, server.url)
        evaluate(tally_env, policy, out=tmp_path, harnesses=BASE, limit=2, max_turns=2)
    page.open(tmp_path)
    first = page.find("article")
    assert (headline in first.text, fix in first.text) == (True, True)
    assert first.rect["y"] + first.rect["height"] < 850
    assert "easier tasks" not in page.text("main")
    page.click("article a")
    assert page.listed == "2 episodes"


def test_the_address_names_the_transcript_and_the_filters(page, real):
    page.open(real)
    page.click("#effects a[href*='under=T2']")
    listed, filters = page.listed, page.texts(".chip")
    assert "under T2 (opaque names, 6 distractors)" in filters
    page.click(FIRST_ROW)
    pair, said = page.pair, page.transcripts
    assert "create_contact" in said[1]

    page.browser.refresh()
    assert (page.pair, page.transcripts) == (pair, said)
    page.browser.back()
    assert eventually(lambda: page.pair == [])
    assert (page.listed, page.texts(".chip")) == (listed, filters)
    page.browser.back()
    assert page.browser.current_url == real.as_uri()
    page.open(real, "#episodes?task=gone&left=gone")
    assert "does not have that transcript" in page.text("#viewer")


@TWICE
def test_each_count_and_ending_lists_its_episodes(page, scripted):
    out, records = scripted
    slipped = sum(
        any(log.status == "unknown_tool" for step in record.steps for log in step.calls)
        for record in records
    )
    timed_out, failed = (
        sum(r.end_reason == end for r in records) for end in ("max_turns", "error")
    )
    assert min(slipped, timed_out, failed) > 1
    page.open(out)
    assert page.search("unknown tool") == f"{slipped} episodes"
    assert page.search("max_turns") == f"{timed_out} episodes"
    assert page.search("no such tool") == "0 episodes"
    page.click("#episode-inside")
    assert page.listed == f"{slipped} episodes"
    for link, count in [
        ("#behaviour a[href$='count=unknown_tools']", slipped),
        ("#endings a[href$='ending=max_turns']", timed_out),
        ("#errors a", failed),
    ]:
        page.click(link)
        assert page.listed == f"{count} episodes"
    assert "the server went away" in page.text("#episode-table")


@TWICE
def test_a_finding_and_the_paired_plot_open_pairs_that_show_the_difference(page, scripted):
    page.open(scripted[0])
    for place in (1, 4, 8):
        page.click(f"#paired-list li:nth-child({place}) a")
        shown = [(harness[2:4], float(score) < 50) for harness, score in page.pair]
        assert shown == [("T0", False), ("T1", True)]
        page.close_transcripts()

    page.click(".finding a")
    assert page.listed == "72 episodes"
    assert set(page.texts("[data-heading='Its score']")) == {"100.0"}
    assert max(map(float, page.texts("[data-heading='Score']"))) < 50
    page.click("#episode-table tbody tr:last-child a")
    assert [float(name[1]) < 50 for name in page.pair] == [True, False]
    difference = "the tool interface, T1 (aliases, 3 distractors) against T0 (plain names)"
    assert difference in page.text("#viewer-difference")
    assert page.transcripts[1].endswith(MARKUP)


def test_two_transcripts_show_where_they_part(page, scripted):
    page.open(scripted[0], "#episodes?count=unknown_tools&under=T1&against=T0&first=loss")
    page.click(FIRST_ROW)
    assert len(page.pair) == 2
    assert page.text("#viewer-parting") == (
        "They make the same call, and then part: the first calls add_to_tally (unknown tool), "
        "and the second calls add_to_tally."
    )
    assert [mark.is_displayed() for mark in page.find_all(".parting")] == [True, page.width > 390]
    if page.width == 390:
        page.click("#viewer-tabs button:last-child")
        assert [mark.is_displayed() for mark in page.find_all(".parting")] == [False, True]


def test_the_base_has_one_score_and_added_episodes_are_marked(page, scripted):
    page.open(scripted[0])
    (row,) = [row for row in page.texts("#harness-scores tr") if row.startswith(BASE)]
    score = page.text("#base-gap").split("the base scores ")[1]
    assert row.startswith(f"{BASE} the base harness {score}")
    assert ", and 12 added" in row
    assert re.fullmatch(r"Episodes\s216\s.*12 more added.*", page.text("#episode-total"))
    assert page.listed == "216 episodes, and 12 added under the base harness"
    page.click("#base-gap")
    assert page.texts("#episode-table .tag") == ["added"] * 12


def test_the_keyboard_alone_reaches_the_map_and_the_dots(page, real):
    page.open(real, "#map")
    page.press(TAB)
    page.press(TAB)
    for key in (DOWN, RIGHT, RIGHT):
        page.press(key)
    readout = page.text("#map-readout")
    assert "under S0T1O0C0W0 (aliases, 3 distractors)" in readout
    page.press(ENTER)
    assert page.pair[0][0] == "S0T1O0C0W0"
    assert readout.startswith(page.text("#viewer-title"))
    page.close_transcripts(by_key=True)
    assert eventually(lambda: page.is_focused("#map-table td a"))
    page.press(TAB)
    page.press(TAB)
    assert page.is_focused("#paired-plot a")
    page.press(ENTER)
    assert page.is_focused("#paired-list a")
    page.press(ENTER)
    assert len(page.pair) == 2


def test_names_are_not_broken_a_letter_a_line(page, real):
    page.open(real)
    page.click("#harness-scores summary")
    most_lines = """return Math.max(...[...document.querySelectorAll(arguments[0])].map((node) => {
      const range = document.createRange();
      range.selectNodeContents(node);
      return range.getClientRects().length;
    }))"""
    for names in (FIRST_ROW, "#episode-table .code", "#map-table th a", "#harness-scores a"):
        assert page.run(most_lines, names) == 1, names


def test_the_map_names_tasks_and_shows_unscored_runs(page, tmp_path):
    scores = {"whole": [1.0, 1.0], "partly": [1.0, None], "never": [None, None]}
    Report([episode(task, BASE, s) for task, own in scores.items() for s in own]).write(tmp_path)
    page.open(tmp_path, "#map?order=name")
    assert [name.text for name in page.find_all("#map-table tbody th")] == sorted(scores)
    cells = page.find_all("#map-table td a")
    assert [cell.text for cell in cells] == ["unscored", "100.0", "100.0"]
    assert ["gradient" in c.value_of_css_property("background-image") for c in cells[1:]] == [1, 0]
    assert cells[1].get_attribute("title").endswith("from 2 episodes, of which 1 unscored")


def test_intervals_on_few_tasks_stay_on_the_scale(page, real):
    page.open(real)
    bounds = re.findall(r"(-?[\d.]+\d) to \+?(-?[\d.]+\d)", page.text("main"))
    assert max(abs(float(bound)) for pair in bounds for bound in pair) == 100


def test_reasoning_is_folded_and_a_long_reply_opens(page, tmp_path):
    reply = f"<think>{'Let me see. ' * 500}</think>" + "A line.\n" * 60 + "The end."
    page.open(Report([episode("t", BASE, 1.0, reply)]).write(tmp_path))
    page.click(FIRST_ROW)
    assert len(page.pair) == 1
    thought, answer = (page.find(f"[data-role={role}]") for role in ("reasoning", "assistant"))
    assert "1,500 words" in thought.text
    assert (thought.rect["height"] < 60, answer.rect["height"] < 300) == (True, True)
    page.click("[data-role=assistant] button")
    assert answer.rect["height"] > 1000


def test_outside_harnesses_with_hostile_names_are_shown_side_by_side(page, tmp_path):
    records = [
        episode(task, harness, score, MARKUP, error=MARKUP, end_reason=MARKUP)
        for task in (MARKUP, "__proto__ &#?=+%")
        for harness, score in ((MARKUP, 1.0), ("constructor", 0.0), ("unscored", None))
    ]
    page.open(Report(records, model=MARKUP).write(tmp_path))
    assert not page.find_all("#effects")
    page.click("#errors a")
    assert page.listed == "2 episodes"
    page.click("#paired-list li:last-child a")
    page.browser.refresh()
    assert [name[0] for name in page.pair] == [MARKUP, "constructor"]


@WIDE
@pytest.mark.parametrize("score", [None, 1.0])
def test_a_single_episode_opens(page, tmp_path, score):
    page.open(Report([episode("t", BASE, score, steps=[])]).write(tmp_path))
    page.click(FIRST_ROW)
    said = "Nothing was said in this episode." if score else "failed here, with no score"
    assert (len(page.pair), page.transcripts) == (1, [said])


@WIDE
def test_the_papers_10800_episodes_add_no_elements_until_asked_for(page, tmp_path):
    records = (
        episode(f"t{task:03}", harness.name, task / 400 + 0.4 * ("T2" not in harness.name), reply)
        for task in range(200)
        for harness in harness_set("heldout")
        for reply in (f"Reply {run} to {task} under {harness}." for run in range(3))
    )
    page.open(Report(records).write(tmp_path))
    assert page.run("return document.querySelectorAll('*').length") < 3000
    assert [name[:10] for name in page.texts(".paired :checked")] == ["S0T2O1C1W2", "S2T1O1C2W0"]
    page.click("#map-next")
    assert page.text("#map-range") == "Tasks 26 to 50 of 200"
    assert page.search("t199 S2T2O0C1W0") == "3 episodes"
    page.click("#episode-table tbody tr:last-child a")
    assert page.pair[0][0] == "S2T2O0C1W0"
    assert "Reply 2 to 199 under S2T2O0C1W0." in page.transcripts[0]


@WIDE
def test_an_error_in_a_page_would_be_noticed(page, opened, window, tmp_path):
    (tmp_path / "report.html").write_text("<script>missing()</script>")
    page.open(tmp_path)
    assert eventually(opened(window[0]).errors)
