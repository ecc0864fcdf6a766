"""A rebuilt report loses nothing that its author added."""

import shutil

import numpy as np
import pytest

from harness_gym.evaluation import compare, evaluate
from harness_gym.report import IntervalPlot, LinePlot, Report, Section, Series, Table
from harness_gym.report.html import _template
from harness_gym.rollouts.record_file import encode
from harness_gym.runs.folder import StoredRun
from harness_gym.stats import Estimate
from harness_space import UsageError
from support.episodes import MARKUP, episode
from support.tally import tally_env
from support.tasks import PROJECT

RECORDS = [episode(task, "S0T0O0C0W0P1", 0.5) for task in "ab"]
CELLS = ["1", 1, np.float32(0.25), np.int64(3), True, None, Estimate(0.5, 0.4, 0.6)]
TABLE = Section(MARKUP, "Some text.", [Table("Cells", range(len(CELLS)), [CELLS])])


def write_run(folder, *sections):
    added = {"title": "Evolved", "model": "m", "scripted": True, "notes": ["Every 2."]}
    Report(RECORDS, space="realistic", sections=sections, **added).write(folder)
    (folder / "episodes.jsonl").write_bytes(b"".join(map(encode, RECORDS)))


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_rebuilt_folder_is_the_same_byte_for_byte(tmp_path, monkeypatch):
    # Drawing is slow, and it is the numbers that must survive.
    monkeypatch.setitem(
        _template().globals, "line_plot_address", lambda plot: np.array(plot.series[0].y, float)
    )
    curve = LinePlot("Curve", [Series("s", np.arange(3), [0.5, None, float("nan")])])
    changes = IntervalPlot("Changes", {"a": Estimate(0.1, 0.0, 0.2)}, ["a"])
    write_run(tmp_path, TABLE, Section("Plots", items=[curve, changes]))
    before = files_in(tmp_path)
    (tmp_path / "report.html").unlink()
    StoredRun.at(tmp_path).rebuild(tmp_path)
    assert files_in(tmp_path) == before


def test_sections_that_are_older_than_the_episodes_say_so_each_time(tmp_path):
    write_run(tmp_path, Section("Bank"))
    with (tmp_path / "episodes.jsonl").open("ab") as file:
        file.write(encode(episode("c", "S0T0O0C0W0P1", 1.0)))
    for _ in range(2):
        assert StoredRun.at(tmp_path).rebuild(tmp_path).notes == [
            "Every 2.",
            "These sections date from when the run had 2 episodes, and it now has 3: Bank.",
        ]


def test_sections_that_cannot_be_restored_are_not_written_over(tmp_path):
    write_run(tmp_path, TABLE)
    loose = (tmp_path / "episodes.jsonl").rename(tmp_path / "loose.jsonl")
    before = files_in(tmp_path)
    for write in (
        lambda: StoredRun.at(loose).rebuild(tmp_path),
        lambda: compare(loose, loose, out=tmp_path),
        lambda: evaluate(tally_env, lambda _: "Done.", out=tmp_path),
    ):
        with pytest.raises(UsageError, match=r"sections that would be lost .*</script>"):
            write()
    assert files_in(tmp_path) == before


def test_a_resumed_evaluation_keeps_its_title_notes_and_sections(tmp_path):
    def run(**added):
        # One at a time, since the page numbers its messages in the order in which they came.
        chosen = {"harnesses": "S0T0O0C0W0", "concurrency": 1}
        evaluate(tally_env, lambda _: "Done.", out=tmp_path, **chosen, **added)
        return (tmp_path / "report.html").read_text()

    page = run(title="Step 100", notes=["A note."], sections=[TABLE])
    assert run() == page
    assert StoredRun.at(tmp_path).report().sections[0].title == MARKUP
    assert "Some text." not in run(sections=[Section("Another")])


def test_the_stored_sample_opens(tmp_path):
    (tmp_path / "episodes.jsonl").write_bytes(b"".join(map(encode, RECORDS)))
    shutil.copy(PROJECT / "tests/samples/sections-v1.json", tmp_path / "sections.json")
    report = StoredRun.at(tmp_path).report()
    (curve, changes, table) = report.sections[0].items
    assert (report.title, report.summary["scripted"]) == ("Evolved", True)
    assert curve == LinePlot("Curve", [Series("s", [0, 1], [0.5, None])], "step")
    assert changes == IntervalPlot("Changes", {"a": Estimate(0.1, 0.0, 0.2)}, ["a"])
    assert table.rows == [["a", 2, Estimate(0.5)]]
