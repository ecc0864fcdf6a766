"""Each figure stands once, and on its scale."""

import pytest

from harness_gym.evaluation.ladder_result import BASE, HELD_OUT, UNSEEN, LadderResult
from harness_gym.evaluation.result import EvaluationResult
from harness_gym.report import IntervalPlot, Report
from harness_gym.report.rows import Row
from harness_gym.stats import clustered_mean
from harness_space import UsageError
from support.episodes import episode

PLAIN, OPAQUE = "S0T0O0C0W0", "S0T2O0C0W0"


def test_intervals_on_few_tasks_stay_on_the_scale():
    records = [episode(f"t{n}", PLAIN, float(n > 0)) for n in range(4)]
    records += [episode(f"t{n}", OPAQUE, 0.0) for n in range(4)]
    summary = Report(records).summary
    assert summary["score_low"] == 0 and 0.99 < summary["harnesses"][PLAIN]["score_high"] < 1
    assert (summary["effects"]["T2"]["low"], summary["base_gap"]["high"]) == (-1, 1)
    assert summary["effects"]["T2"]["high"] == pytest.approx(0.172, abs=1e-3)


def test_the_ladder_s_intervals_stay_on_the_scale():
    seen, unseen = (
        [Row(t, "h", s) for t, s in zip("ab", own, strict=True)] for own in ([1, 0], [0, 0])
    )
    ladder = LadderResult.of({BASE: seen, HELD_OUT: seen, UNSEEN: unseen}).to_dict()
    found = ladder["rungs"][0]["score"], ladder["rungs"][2]["from_base"], ladder["drop"]
    assert 0 < found[0]["low"] < found[0]["high"] < 1
    assert (found[1]["low"], found[2]["high"]) == (-1, 1)


def test_an_unknown_scale_cuts_no_interval_and_the_page_says_why(tmp_path):
    report = Report([episode("a", PLAIN, 0.0), episode("b", PLAIN, 3.0)])
    assert report.summary["score_low"] == clustered_mean([0, 3]).low < 0
    assert "the ends of the scale are unknown" in report.write(tmp_path).read_text()


def test_the_base_harness_has_one_score_and_added_episodes_are_counted_apart(tmp_path):
    records = [episode("a", PLAIN, 1.0), episode("a", OPAQUE, 0.0), episode("b", OPAQUE, 0.0)]
    records += [episode(task, PLAIN, 0.5, labels={"reference": True}) for task in "ab"]
    summary = Report(records).summary
    assert summary["harnesses"][PLAIN]["score"] == summary["base_gap"]["base"] == 0.625
    assert (summary["episodes"], summary["extra_episodes"]) == (3, 2)
    assert sum(own["episodes"] for own in summary["harnesses"].values()) == 3
    assert "to measure its gap: 2." in EvaluationResult.of(Report(records)).text()


@pytest.mark.parametrize("address", ["javascript:alert(1)", "https://example.org/report.html"])
def test_a_section_links_only_to_reports(address):
    with pytest.raises(UsageError, match="no address in a report"):
        IntervalPlot("", {}, addresses={"a": address})
