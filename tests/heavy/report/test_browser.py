"""The report in a real browser."""

import pytest

from harness_gym.evaluation import evaluate
from harness_gym.report import Report
from harness_space import harness_set
from support.browser import chromium
from support.episodes import MARKUP, episode
from support.planted import TellingEnv, is_under, noise, tally_policy
from support.processes import eventually

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture(autouse=True)
def _nothing_runs_or_fails(browser):
    yield
    assert browser.execute_script("return window.hit") is None
    assert not find_all(browser, "#planted, img[onerror]")
    # Markup that was parsed and then stopped by the content policy would be logged here too.
    assert browser.get_log("browser") == []


def find(browser, selector):
    return browser.find_element("css selector", selector)


def find_all(browser, selector):
    return browser.find_elements("css selector", selector)


def panes(browser):
    """Each open transcript's harness and text."""
    assert eventually(lambda: all("Loading" not in p.text for p in find_all(browser, ".entries")))
    return [
        (find(pane, "option:checked").text.split(" · ")[0], pane.text)
        for pane in find_all(browser, "#viewer[open] .pane")
    ]


@pytest.fixture(scope="module")
def shifted_report(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    policy = tally_policy(lambda r: 8 * is_under(r, "T2") + noise(r, 3), answer=MARKUP)
    evaluate(TellingEnv, policy, out=out, count=12, scripted=True, concurrency=1)
    return (out / "report.html").as_uri()


def test_a_finding_leads_to_transcripts_in_which_markup_is_text(browser, shifted_report, tmp_path):
    browser.get(shifted_report)
    (finding,) = find_all(browser, ".finding")
    assert "under T2" in finding.text
    assert browser.save_screenshot(str(tmp_path / "findings.png"))
    find(finding, "button").click()
    assert find(browser, "#episode-count").text.startswith("72 episodes under T2")
    find(browser, "#episode-table tbody button").click()
    (left, left_text), (right, right_text) = panes(browser)
    assert ("T2" in left, "T0" in right) == (True, True)
    task = f"Task {find(browser, '#viewer-title').text} under"
    for text in (left_text, right_text):
        assert task in text
        assert MARKUP in text
    assert "call fn_" in left_text
    assert "call add_to_tally" in right_text
    browser.execute_script(
        "for (const e of arguments[0]) e.scrollTop = 1e6", find_all(browser, ".entries")
    )
    assert browser.save_screenshot(str(tmp_path / "transcripts.png"))


def test_the_map_the_paired_plot_and_the_endings_lead_to_transcripts(browser, shifted_report):
    browser.get(shifted_report)
    find(browser, "#map-canvas").click()
    assert "T1" in panes(browser)[0][0]
    find(browser, "#viewer-close").click()
    assert "above the diagonal: 0. Below: 12." in find(browser, "#paired-count").text
    find_all(browser, "#paired-plot circle")[-1].click()
    assert [harness[2:4] for harness, _ in panes(browser)] == ["T0", "T2"]
    find(browser, "#viewer-close").click()
    find(browser, "[data-ending]").click()
    assert find(browser, "#episode-count").text == "216 episodes that ended with answer"


def test_outside_harnesses_with_hostile_names_are_shown_side_by_side(browser, tmp_path):
    records = [
        episode(task, harness, score, MARKUP, error=MARKUP, end_reason=MARKUP)
        for task in (MARKUP, "__proto__")
        for harness, score in ((MARKUP, 1.0), ("constructor", 0.0), ("unscored", None))
    ]
    browser.get(Report(records, model=MARKUP).write(tmp_path).as_uri())
    assert not find_all(browser, "#effects")
    find(browser, "#paired-list button").click()
    assert [harness for harness, _ in panes(browser)] == [MARKUP, "constructor"]


@pytest.mark.parametrize("score", [None, 1.0])
def test_a_single_episode_opens(browser, tmp_path, score):
    browser.get(Report([episode("t", "S0T0O0C0W0", score, steps=[])]).write(tmp_path).as_uri())
    find(browser, "#episode-table tbody button").click()
    ((_, text),) = panes(browser)
    assert "Nothing was said" in text


def test_the_papers_10800_episodes_add_no_elements_until_asked_for(browser, tmp_path):
    records = (
        episode(f"t{task:03}", harness.name, task / 400 + 0.4 * ("T2" not in harness.name), reply)
        for task in range(200)
        for harness in harness_set("heldout")
        for reply in (f"Reply {run} to {task} under {harness}." for run in range(3))
    )
    browser.get(Report(records).write(tmp_path).as_uri())
    assert browser.execute_script("return document.querySelectorAll('*').length") < 3000
    shown = [find(browser, f"#paired-{axis} :checked").text for axis in "xy"]
    assert shown == ["S0T2O1C1W2", "S2T1O1C2W0"]
    find(browser, "#episode-search").send_keys("t199 S2T2O0C1W0")
    find_all(browser, "#episode-table tbody button")[-1].click()
    assert "Reply 2 to 199 under S2T2O0C1W0." in panes(browser)[0][1]
