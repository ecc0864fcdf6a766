"""The address, the filters, the search and the other controls, in real browsers."""

import pytest

from harness_gym.report import Report
from harness_space.steps import CallLog
from support.episodes import episode
from support.playing import BASE
from support.processes import eventually
from support.report_page import ENTER, FIRST_ROW, TAB, TWICE, WIDE

pytestmark = pytest.mark.heavy

ALIASES = "S0T1O0C0W0"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Twelve tasks, of which the first three fail under aliases by calling an unknown tool."""
    records = []
    for number in range(1, 13):
        under_aliases = episode(f"task-{number}", ALIASES, float(number > 3))
        if number <= 3:
            under_aliases.steps[0].calls = [CallLog("unknown_tool", "No such tool.")]
        records += [episode(f"task-{number}", BASE, 1.0), under_aliases]
    return Report(records).write(tmp_path_factory.mktemp("controls"))


@WIDE
def test_typing_in_the_menu_adds_one_filter_once_it_is_chosen(page, report):
    page.open(report, "#episodes")
    page.find("#episode-add").send_keys("")
    page.press(*"with unk")
    assert page.texts(".chip") == []
    page.press(ENTER)
    assert (page.texts(".chip"), page.listed) == (["with unknown tools"], "3 episodes")
    for _ in range(2):
        page.click("#episode-add option[value='under=T1']")
    assert page.texts(".chip") == ["with unknown tools", "under T1 (aliases, 3 distractors)"]

    page.open(report, "#episodes")
    page.find("#episode-add").send_keys("")
    page.press(*"under T0", TAB)
    assert page.texts(".chip") == ["under T0 (plain names)"]


@WIDE
def test_the_address_holds_every_view(page, report):
    page.open(report, "#episodes?under=T1&order=lowest")
    page.click("#map-order option[value=name]")
    page.click("#map-table td a")
    assert len(page.pair) == 2
    page.close_transcripts()
    for link in ("#endings", "#episodes"):
        page.click(f"nav a[href='{link}']")
        page.browser.refresh()
        assert (page.texts(".chip"), page.listed) == (
            ["under T1 (aliases, 3 distractors)"],
            "12 episodes",
        )
        chosen = page.texts(":is(#map-order, #episode-order) :checked")
        assert chosen == ["by name", "Lowest score first"]
        assert page.is_in_view(f"{link} h2")
    page.click("#episode-total")
    assert page.listed == "24 episodes"
    page.browser.back()
    assert eventually(lambda: page.listed == "12 episodes")


@WIDE
@pytest.mark.parametrize("by_key", [False, True])
def test_back_after_close_does_not_reopen_the_transcript(page, report, by_key):
    page.open(report)
    page.click("#effects a[href]")
    listed = page.browser.current_url
    page.click("#map-table td a")
    assert len(page.pair) == 2
    linked = page.browser.current_url.partition("#")[2]
    page.close_transcripts(by_key)
    assert page.browser.current_url == listed
    assert page.is_in_view("#map-table td a")
    page.browser.back()
    assert (page.browser.current_url, page.pair) == (report.as_uri(), [])

    page.open(report, f"#{linked}")
    page.close_transcripts(by_key)
    assert page.listed == "12 episodes"
    page.browser.back()
    assert page.browser.current_url == "about:blank"


@WIDE
def test_what_the_rows_show_can_be_found(page, report):
    page.open(report)
    found = {
        "aliases": 12,
        "unknown aliases": 3,
        "final message base": 12,
        "task-1": 2,
        "TASK-1 aliases": 1,
        "ask-1": 8,
        "0.0": 3,
        "aliases base": 0,
    }
    assert {words: int(page.search(words).split()[0]) for words in found} == found


@WIDE
def test_names_sort_by_their_numbers(page, tmp_path):
    numbers = (1, 2, 10)
    records = [episode(f"task-{t}", f"agent-{h}", 1.0) for t in numbers for h in numbers]
    page.open(Report(records[::-1]).write(tmp_path))
    assert page.texts(FIRST_ROW)[::3] == page.texts("#map-table th a")
    assert page.texts("#map-table th a") == ["task-1", "task-2", "task-10"]
    for names in ("#map-table thead th", "#paired-x option", "#harness-scores a", "#endings th a"):
        assert page.texts(names)[-3:] == ["agent-1", "agent-2", "agent-10"], names
    assert page.texts("#episode-add option")[-1] == "under agent-10"


@TWICE
def test_a_dot_with_several_tasks_leads_to_each(page, report):
    page.open(report)
    page.click("#paired-plot a circle")
    assert page.text("#paired-count") == "9 tasks share this dot:"
    assert page.is_focused("#paired-list a") and page.is_in_view("#paired-list a")
    page.browser.refresh()
    assert page.texts("#paired-list a") == [f"task-{number}" for number in range(4, 13)]
    page.click("#paired-list li:last-child a")
    assert (page.text("#viewer-title"), len(page.pair)) == ("task-12", 2)
    page.close_transcripts()
    page.click("#paired-farthest")
    assert page.texts("#paired-list a") == ["task-1", "task-2", "task-3"]


def test_every_link_of_the_nav_is_in_sight(page, report):
    page.open(report)
    ends = [link.rect["x"] + link.rect["width"] for link in page.find_all("nav a")]
    assert len(ends) == 8 and max(ends) <= page.width
    page.click("nav a[href='#behaviour']")
    assert page.is_in_view("#behaviour h2")
