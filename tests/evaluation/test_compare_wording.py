"""What a comparison says, for two runs and for many. The scores here are made up."""

import json

import pytest

from harness_gym.evaluation import compare
from harness_gym.evaluation.comparison.compare import compared
from harness_gym.evaluation.comparison.findings import findings_of
from harness_gym.report import Report, Section
from harness_gym.rollouts.record_file import encode
from harness_gym.storage import formats
from harness_gym.storage.json_files import read_stamped
from harness_space import UsageError
from support.episodes import episode
from support.in_process import run_command
from support.stored_figures import without_uncertainty
from support.tasks import PROJECT

PLAIN, ALIASED = "S0T0O0C0W0", "S0T1O0C0W0"
SCORES = {"before": (1.0, 0.1), "perfect": (1.0, 1.0), "collapsed": (0.0, 0.0)}


def write_run(folder, scores, tasks="abcdefghijkl"):
    records = [episode(task, name, score) for task in tasks for name, score in scores.items()]
    folder.mkdir(parents=True)
    (folder / "episodes.jsonl").write_bytes(b"".join(map(encode, records)))
    return folder


@pytest.fixture
def runs(tmp_path):
    return [
        write_run(tmp_path / name, dict(zip((PLAIN, ALIASED), own, strict=True)))
        for name, own in SCORES.items()
    ]


def test_a_collapse_and_a_cure_change_an_effect_alike_and_read_differently(runs):
    cured, collapsed = compare(runs[0], runs[1]), compare(runs[0], runs[2])
    assert [each["effect_changes"]["T1"]["estimate"] for each in (cured, collapsed)] == [0.9, 0.9]
    assert [{found.tone for found in findings_of(c)} for c in (cured, collapsed)] == [
        {"gain"},
        {"loss"},
    ]
    assert compared([runs[0], runs[2]]).text().splitlines()[1] == (
        '* "collapsed" is 10.0 points worse than "before" under T1 (aliases, 3 distractors). '
        '"before" scores 10.0 and "collapsed" scores 0.0, a change of -10.0 points (95% interval '
        "-14.8 to -5.2). Under T0 (plain names) they score 100.0 and 0.0. The effect of T1 "
        "goes from -90.0 to +0.0, but only because the score under T0 fell."
    )


def test_many_runs_are_scored_on_what_all_of_them_played(runs, tmp_path, capsys):
    fewer = write_run(tmp_path / "fewer", {PLAIN: 1.0, ALIASED: 1.0}, tasks="abcdefghijz")
    out = tmp_path / "out"
    code, said, _ = run_command(capsys, f"compare {' '.join(map(str, runs))} {fewer} --out {out}")
    assert code == 0
    assert said.startswith('* "perfect" scores highest, and is not clearly ahead of "fewer".')
    found = read_stamped(out / "comparison.json", formats.COMPARISONS)
    assert (found["tasks"], found["tasks_left_out"], len(found["pairs"])) == (10, 3, 6)
    assert [run["score"] for run in found["runs"]] == [0.55, 1, 0, 1]
    assert [own["scores_under"]["T1"]["second"] for own in found["against_first"]] == [1, 0, 1]


def test_programs_are_compared_one_by_one(tmp_path):
    first = write_run(tmp_path / "a/seed-0", {"opencode": 1.0, "mini": 0.5})
    second = write_run(tmp_path / "b/seed-0", {"opencode": 0.5, "mini": 1.0})
    assert [found.headline for found in findings_of(compare(first, second))] == [
        '"b/seed-0" is not clearly better or worse than "a/seed-0"',
        '"b/seed-0" is 50.0 points better than "a/seed-0" under mini',
        '"b/seed-0" is 50.0 points worse than "a/seed-0" under opencode',
    ]


def test_only_a_comparison_s_page_is_written_over(runs, tmp_path):
    for others in (runs[1:], runs[:1]):
        compare(runs[0], *others, out=tmp_path / "out")
    Report(sections=[Section("Findings"), Section("Each part")]).write(tmp_path / "mine")
    with pytest.raises(UsageError, match="would be lost"):
        compare(*runs, out=tmp_path / "mine")


def test_the_stored_sample_of_many_runs_still_comes_out(tmp_path):
    runs = [
        write_run(tmp_path / name, dict(zip((PLAIN, ALIASED), own, strict=True)), "abc")
        for name, own in SCORES.items()
    ]
    stored = json.loads((PROJECT / "tests/samples/comparisons-v1.json").read_text())
    found = compare(*runs)
    for run in found["runs"]:
        run["path"] = f"{run['name']}/episodes.jsonl"
    assert without_uncertainty(found) == without_uncertainty(stored)
