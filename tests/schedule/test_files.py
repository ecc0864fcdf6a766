import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_gym.schedule import Schedule, read_schedule
from harness_gym.schedule.files import save_rows
from harness_space import UsageError
from support.in_process import run_command
from support.pages import examples
from support.tally import tally_env

SAMPLE = Path(__file__).parents[1] / "samples" / "schedule-v1.jsonl"
TEXT = SAMPLE.read_text()
ROWS = [json.loads(line) for line in TEXT.splitlines()]
SMALL = "schedule --tasks starter:8 --steps 6 --tasks-per-step 3"


def test_the_stored_sample_is_what_we_still_make():
    """A run must resume on another version. Only a change to the space's wording may show."""

    def without_space(rows):
        return [row | {"hash": row["hash"].rpartition("-")[0]} for row in rows]

    assert without_space(read_schedule(SAMPLE)) == without_space(Schedule(tally_env(), 4, 4))


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("\n", "\n \n").encode(),
        TEXT.replace("\n{", "\n\ufeff{").encode(),
        TEXT.rstrip().encode(),
        TEXT.replace(', "hash"', '.0, "hash"').encode(),
    ],
    ids=["windows", "powershell", "blank lines", "joined", "no last line end", "floats"],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "plan d'été.jsonl").write_bytes(content)
    assert json.dumps(read_schedule(tmp_path / "plan d'été.jsonl")) == json.dumps(ROWS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n", "holds no rows"),
        (TEXT[:-20].encode(), "line 16: it is not valid JSON"),
        (b"[" * 100_000, "line 1: it is not valid JSON"),
        (b"9" * 5000, "line 1: it is not valid JSON"),
        (b"x" * 2_000_000, "line 1: it is not valid JSON"),
        (b"[1]", "must be a JSON object"),
        (b"\x80PAR1", "not UTF-8"),
        (TEXT.replace('"step": 1,', '"step": true,').encode(), "line 5 needs a 'step'"),
        (TEXT.replace('"task"', '"job"').encode(), "needs a 'task'"),
        (TEXT.replace("v1-", "v2-").encode(), "later harness-gym"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, content, cause):
    (tmp_path / "bad.jsonl").write_bytes(content)
    with pytest.raises(UsageError, match=f"bad.jsonl.*{cause}"):
        read_schedule(tmp_path / "bad.jsonl")


@given(place=st.integers(0, 400), cut=st.integers(0, 30), noise=st.binary(max_size=6))
def test_damage_never_crashes_the_reader(tmp_path_factory, place, cut, noise):
    path = tmp_path_factory.getbasetemp() / "damaged.jsonl"
    path.write_bytes(TEXT.encode()[:place] + noise + TEXT.encode()[place + cut :])
    try:
        assert read_schedule(path)[4:] == ROWS[4:]
    except UsageError as error:
        assert str(path) in str(error)


def test_an_interrupted_save_keeps_the_old_file(tmp_path):
    def interrupted():
        yield ROWS[0]
        raise KeyboardInterrupt

    path = tmp_path / "schedule.jsonl"
    save_rows(ROWS, path)
    with pytest.raises(KeyboardInterrupt):
        save_rows(interrupted(), path)
    assert read_schedule(path) == ROWS
    assert list(tmp_path.iterdir()) == [path]


def test_the_command_passes_every_flag_on(capsys, make):
    flags = (
        "--harnesses train-varied --k 3 --pairing random --even-anchors --assignment-seed 4 "
        "--seed 5 --start-step 1 --worker 1 --workers 2"
    )
    code, out, _ = run_command(capsys, f"{SMALL} {flags}")
    env = make(
        tasks="starter:8",
        harnesses="train-varied",
        k=3,
        pairing="random",
        even_anchors=True,
        assignment_seed=4,
        sandbox="none",
    )
    assert code == 0
    assert list(map(json.loads, out.splitlines())) == list(Schedule(env, 6, 3, 5).rows(1, 1, 2))


def test_env_args_may_repeat_what_a_flag_sets(capsys):
    flagged = run_command(capsys, f"{SMALL} --assignment-seed 4")
    assert run_command(capsys, f"""{SMALL} --env-args '{{"assignment_seed":4}}'""") == flagged


def test_the_envs_own_harnesses_are_the_default(capsys):
    out = run_command(capsys, f"{SMALL} --env Harness-ClawGym-S0T2O1C1W2-v0")[1]
    assert {json.loads(line)["harness"] for line in out.splitlines()} == {"S0T2O1C1W2"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tasks no/such/folder", "no folder or file"),
        ("--tasks-per-step 9", "fewer tasks per step"),
        ("--env CartPole-v1", "no harnesses to schedule"),
        ("--env Nope-v0", "Nope"),
        ("--out .", "cannot be written"),
    ],
)
def test_the_commands_mistakes_are_one_line(capsys, flags, cause):
    code, out, error = run_command(capsys, f"{SMALL} {flags}")
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert cause in error


def test_the_pages_examples_run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = "docs/other-trainers.md"
    assert run_command(capsys, examples(page, "bash")[0].removeprefix("harness-gym "))[0] == 0
    exec(examples(page)[0], {})
    assert len(read_schedule("schedule.jsonl")) == 4800
