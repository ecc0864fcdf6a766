import json
from pathlib import Path

import pytest

from support.in_process import run_command, run_examples

SAMPLE = Path(__file__).parents[1] / "samples" / "design-v1.json"


def figures(capsys, flags=""):
    return json.loads(run_command(capsys, f"design --json {flags}")[1])


def test_the_table_shows_the_array_and_its_balance(capsys):
    code, out, _ = run_command(capsys, "design")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert code == 0
    assert lines[0] == "train in paper: 18 runs, strength 2"
    assert "S2T2O1C0W1 2 2 1 0 1 1.00" in lines
    assert "T 6 6 6 83% 2 2 2 2" in lines
    assert "word-length pattern Aj 1 0 0 7 3.5 2" in lines


def test_an_uneven_set_is_called_so(capsys):
    out = run_command(capsys, "design --harnesses heldout")[1]
    assert "Not orthogonal" in out and "1-3" in out


def test_the_json_still_matches_the_stored_sample(capsys):
    assert figures(capsys) == json.loads(SAMPLE.read_text())


@pytest.mark.parametrize("levels", ["4,2^4", "4x2^4", "'[4, 2, 2, 2, 2]'", "'4 \u00d7 2**4'"])
def test_levels_as_people_write_them(capsys, levels):
    assert len(figures(capsys, f"--levels {levels}")["array"]) == 8


@pytest.mark.parametrize("flags", ["--harnesses base", "--levels 7^8", "--levels 3"])
def test_plots_of_odd_shapes(capsys, tmp_path, flags):
    assert run_command(capsys, f"design {flags} --plot {tmp_path}/new/plot.svg")[0] == 0
    assert "Word-length pattern" in (tmp_path / "new" / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--harnesses nope", "Named sets"),
        ("--k 19", "more than"),
        ("--pairing best", "nearest, random, repeat"),
        ("--levels 3^5 --runs 12", "--nearly gives"),
        ("--levels three", "'three' is not one"),
        ("--levels 3,3 --nearly", "needs --runs"),
        ("--levels 3,3 --harnesses all", "drop --harnesses"),
        ("--runs 12", "balanced:<count>"),
        ("--plot plot.txt", ".png"),
    ],
)
def test_mistakes_are_one_line(capsys, flags, cause):
    code, out, error = run_command(capsys, f"design {flags}")
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert cause in error


def test_the_pages_examples_run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples(capsys, "harnesses.md") == 2
    assert (tmp_path / "balance.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "percents"), [("train", [0, 83, 17, 17, 83]), ("train-varied", [41, 56, 41, 41, 56])]
)
def test_only_the_varied_set_changes_every_component_between_partners(capsys, name, percents):
    found = figures(capsys, f"--harnesses {name}")
    assert found["exposure"] == pytest.approx([1] * 18)
    assert [round(100 * share) for share in found["differing_shares"].values()] == percents
