import csv
import json
import os
import zlib
from base64 import b64decode
from html.parser import HTMLParser

import pytest

from harness_gym.report import IntervalPlot, LinePlot, Report, Section, Series, Table, transcripts
from harness_gym.report.behaviour import behaviour_counts
from harness_gym.report.findings import cautions
from harness_gym.rollouts import run_episode
from harness_gym.stats import Estimate
from harness_space import UsageError, harness_set
from support.chat import call
from support.episodes import MARKUP, episode
from support.tally import tally_env

BASE = "S0T0O0C0W0"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def recorded(replies, harness=BASE, **arguments):
    replies = iter(replies)
    return run_episode(tally_env(**arguments), lambda _: next(replies), task="t0", harness=harness)


def add(amount, text=""):
    return call("add_to_tally", {"amount": amount}, text)


def test_each_behaviour_is_counted():
    record = recorded(
        [
            add(1),  # no plan: reminded
            add(1),  # still none: a violation, and it runs
            add(1),  # a repeat
            "<tool_call>{oops</tool_call>",
            call("nothing", {}),
            add(2),  # a recovery from both
            add("many"),
            add(2),  # a recovery, and no repeat
            "Done.",
        ],
        "S0T0O0C0W1",
    )
    assert behaviour_counts(record) == {
        "format_errors": 1,
        "unknown_tools": 1,
        "bad_arguments": 1,
        "distractor_calls": 0,
        "workflow_reminders": 1,
        "workflow_violations": 1,
        "repeated_calls": 1,
        "failed_calls": 0,
        "recoveries": 2,
        "replies_cut_off": 0,
        "replies_timed_out": 0,
        "replies_filtered": 0,
        "requests_resent": 0,
        "overflows": 0,
        "episodes_with_no_call": 0,
        "unread_calls": 1,
        "scorer_failures": 0,
    }
    distracted = recorded([call("service_status", {}), "Done."], "S0T1O0C0W0")
    assert behaviour_counts(distracted)["distractor_calls"] == 1


def test_a_finding_names_the_behaviour_that_goes_with_it():
    records = []
    for task in "abc":
        for harness in harness_set("train"):
            lost = "T2" in harness.name
            steps = recorded([call("nothing", {})] * lost + ["Done."]).steps
            records.append(episode(task, harness.name, 0.9 - 0.3 * lost, steps=steps))
    (finding,) = Report(records).summary["findings"]
    assert finding["headline"] == "Loses 30.0 points under T2 (opaque names, 6 distractors)"
    assert finding["text"].endswith("Unknown tools rise from 0.00 to 1.00 an episode.")


def test_a_transcript_shows_each_message_once_across_a_compaction():
    replies = [*map(add, [1] * 6), "My summary.", add(7), add(2)]
    entries = transcripts.entries_of(recorded(replies, "S0T0O0C2W0", max_turns=8))
    results = [entry.text for entry in entries if entry.role == "tool"]
    assert results == [f"The total is {total}." for total in (1, 2, 3, 4, 5, 6, 13, 15)]
    assert sum(entry.role == "call" for entry in entries) == 8
    at = [entry.role for entry in entries].index("notice")
    assert (entries[at - 1].text, entries[at - 1].tags) == ("My summary.", ["summarize"])
    assert "Earlier turns were removed" in entries[at + 1].text


def test_markup_anywhere_stays_text_and_the_page_loads_nothing(tmp_path):
    records = [
        episode(MARKUP, MARKUP, 1.0, MARKUP, env=MARKUP, source=MARKUP, end_reason=MARKUP),
        episode("\ud800\x00", "b", None, "\ud800", error=MARKUP),
    ]
    items = [
        Table(MARKUP, [MARKUP], [[MARKUP]]),
        IntervalPlot(MARKUP, {MARKUP: Estimate(0.1)}),
        LinePlot(MARKUP, [Series(f"_$x^$ {MARKUP}\x00", [0, 1], [0, None])], MARKUP, MARKUP),
    ]
    sections = [Section(MARKUP, MARKUP, items)]
    report = Report(records, model=MARKUP, notes=[MARKUP], sections=sections)
    page = Page(report.write(tmp_path))
    assert MARKUP in page.text
    attributes = [item for _, given in page.tags for item in given.items()]
    assert ("id", "planted") not in attributes
    assert not [name for name, _ in attributes if name.startswith("on")]
    assert sum(tag == "script" and "type" not in given for tag, given in page.tags) == 1
    addresses = [value for name, value in attributes if name in ("src", "href")]
    assert all(address.startswith(("#", "data:")) for address in addresses)
    picture = b64decode(next(a for a in addresses if "svg" in a).split(",")[1]).decode()
    assert "_$x^$ &lt;/script&gt;" in picture


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\n=1", "\uff1d1"])
def test_text_is_never_a_formula_in_the_csv(tmp_path, text):
    Report([episode(text, BASE, -0.5, text, detail='é, "quoted"\r\n=2')]).write(tmp_path)
    with (tmp_path / "episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["task"] == row["final_message"] == f"'{text}"
    assert (row["score"], row["T"], row["detail"]) == ("-0.5", "T0", 'é, "quoted"\n=2')


def test_the_csv_has_a_column_for_each_label(tmp_path):
    labels = [{"arm": "=a", "step": 3, "reference": True}, {"window": 2, "levers": {"k": [1]}}]
    Report([episode(f"t{n}", BASE, 1.0, labels=own) for n, own in enumerate(labels)]).write(
        tmp_path
    )
    with (tmp_path / "episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        found = [{k: v for k, v in r.items() if "label" in k} for r in csv.DictReader(file)]
    assert found == [
        {"label_arm": "'=a", "label_levers": "", "label_window": ""},
        {"label_arm": "", "label_levers": '{"k": [1]}', "label_window": "2"},
    ]


def test_a_study_that_varies_no_harness_opens_with_its_own_sections(tmp_path):
    records = [episode(task, BASE, 1.0) for task in "ab"]
    text = Page(Report(records, sections=[Section("Mine", "My result.")]).write(tmp_path)).text
    assert text.index("My result.") < text.index("Score, out of 100")
    assert "cannot separate" not in text
    assert "cannot separate" in Page(Report(records).write(tmp_path)).text


def test_a_report_without_episodes_is_only_its_sections(tmp_path):
    table = Table("Final", ["method", "score"], [["array", Estimate(0.5, 0.4, 0.6)], ["one", None]])
    curve = Series("array", [0, 1], [0.2, 0.5], [0.1, 0.4], [0.3, 0.6])
    section = Section("Curves", items=[LinePlot("Score", [curve]), table])
    page = Page(Report(title="Training", scripted=True, sections=[section]).write(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert "0.50 [0.40, 0.60]" in page.text
    assert "scripted policy" in page.text
    assert "Findings" not in page.text


@pytest.mark.parametrize("odd", [None, 3, "x", [3], [{"function": 3}], {"properties": 3}])
def test_an_oddly_shaped_record_is_still_reported(odd):
    record = episode("t", BASE, 1.0, odd, tools=[{"function": odd, "parameters": odd}])
    record.steps[0].reply["tool_calls"] = odd
    record.steps[0].sampling["usage"] = odd
    assert Report([record]).summary["score"] == 1


def test_ragged_sections_are_refused():
    with pytest.raises(UsageError, match="one value for each x"):
        Series("a", [0, 1], [0])
    with pytest.raises(UsageError, match="a cell for each column"):
        Table("a", ["x"], [[1, 2]])


def test_tasks_of_two_sources_are_not_pooled():
    records = [episode("t", BASE, 1.0, source="a"), episode("t", BASE, 0.0, source="b")]
    assert Report(records).summary["tasks"] == 2


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ({"a": None}, "No episode was scored"),
        ({"a": 1.0}, "too few tasks"),
        ({"a": 0.0, "b": 0.0}, "Try easier tasks"),
    ],
)
def test_an_empty_result_says_why(tmp_path, scores, words):
    records = [episode(t, h.name, s) for t, s in scores.items() for h in harness_set("train")]
    assert words in Page(Report(records).write(tmp_path)).text


def test_failures_that_follow_a_realization_and_a_fixed_set_get_a_caution(tmp_path):
    def score(name):
        return None if name.startswith("S2T2") else 1 - 0.3 * ("O2" in name and "W1" in name)

    records = [
        episode(t, h.name, score(h.name)) for t in "abcdefghij" for h in harness_set("heldout")
    ]
    text = Page(Report(records).write(tmp_path)).text
    assert "33% under S2 (story with a role), against 11% overall" in text
    assert "can pass for the effect of a third" in text


@pytest.mark.parametrize(
    ("tasks", "caution"), [("ab", "agree by chance"), ("abcdef", "pass for the effect of a third")]
)
def test_two_tasks_and_a_partly_played_fixed_set_get_a_caution(tasks, caution):
    records = [
        episode(task, harness.name, 1 - 0.3 * ("T2" in harness.name))
        for task in tasks
        for harness in harness_set("heldout")
    ]
    assert caution in " ".join(cautions(Report(records[:-1]).summary))


def test_a_large_run_is_shortened_to_fit_and_keeps_every_episode(monkeypatch):
    monkeypatch.setattr(transcripts, "PAGE_BYTES", 40_000)
    store = transcripts.TranscriptStore()
    replies = [f"start {os.urandom(5_000).hex()} end {number}" for number in range(40)]
    parts = [store.add(episode("t", BASE, 1.0, reply)) for reply in replies]
    stored = list(map(b64decode, store.encoded()))
    assert sum(map(len, stored)) <= 40_000
    assert len(stored) == 2 + 40
    for number, own in enumerate(parts):
        ((_, text, *_),) = json.loads(zlib.decompress(stored[own[-1]]))
        assert text.startswith("start ")
        assert text.endswith(f" end {number}")
        omitted = int(text.split("[... ")[1].split()[0])
        assert omitted + store.message_chars == pytest.approx(10_000, abs=100)
