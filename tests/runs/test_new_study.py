"""What a study of one small file and one line of registration gets for nothing."""

import json
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from harness_gym.cli.app import COMMANDS
from harness_gym.envs.crm import CRM
from harness_gym.evaluation import evaluate
from harness_gym.rollouts import read_records
from harness_gym.rollouts.run_store import RunStore
from harness_space import UsageError
from support import repeat_study
from support.chat import call
from support.in_process import run_command
from support.model_server import ModelServer
from support.repeat_study import Disagreement, Repeat
from support.tally import Tally, tally_env


def fickle():
    """A script that solves task t0 at every other try, and no other task."""
    tries = count()

    def policy(observation):
        last = observation["messages"][-1]
        if last["role"] == "user" and "Task t0" in last["content"] and next(tries) % 2:
            return call("add_to_tally", {"amount": 20})
        return "Done."

    return policy


@pytest.fixture
def repeat(monkeypatch, tmp_path, capsys):
    """Runs the study's command against a script."""
    entry = ("support.repeat_study:Repeat", "Play each task twice.")
    monkeypatch.setitem(COMMANDS["Measure a model"], "repeat", entry)
    with ModelServer(lambda request: "Done.") as server:

        def run(flags=""):
            model = f"--model {server.model} --base-url {server.url}"
            line = f"repeat --env HarnessScaled-CRM-v0 --limit 3 --out {tmp_path}/out {model}"
            code, out, err = run_command(capsys, f"{line} {flags}")
            assert code == 0, err
            return out, err

        yield run


def test_it_is_under_60_lines():
    assert len(Path(repeat_study.__file__).read_text().splitlines()) < 60


def test_it_stores_its_result_and_shows_it_three_ways(tmp_path):
    result = Repeat(env=tally_env, policy=fickle(), out=tmp_path, concurrency=1).execute()
    stored = json.loads((tmp_path / "repeat.json").read_text())
    assert (stored["format"], stored["scores"]["t0"]) == ("harness-gym/repeat", [0, 1])
    for shown in (result.text(), result.markdown(), (tmp_path / "report.html").read_text()):
        assert "The two scores differ on 1 of 6 tasks." in shown
    assert "  t0    0.000   1.000" in result.text()
    assert "| --- | ---: | ---: |\n| t0 | 0.000 | 1.000 |" in result.markdown()


def test_its_command_has_a_dry_run_a_cap_and_resumes(repeat, tmp_path, capsys):
    episodes = tmp_path / "out/episodes.jsonl"
    assert repeat("--dry-run")[0].startswith("Episodes to play: 6.")
    assert not list(tmp_path.iterdir())
    assert "stopped the run after 2 of 6 episodes" in repeat("--token-cap 1")[0]
    first = episodes.read_bytes()
    out, err = repeat()
    assert "Episodes to play: 4, after 2 from before" in err
    assert episodes.read_bytes().startswith(first) and len(list(read_records(episodes))) == 6
    assert "differ on 0 of 3 tasks" in out and "stopped" not in out
    assert run_command(capsys, f"report {tmp_path}/out")[1] == out


def test_its_option_is_a_flag_with_its_docstring_for_help(repeat, tmp_path):
    assert "The harness to play under." in " ".join(repeat("--help")[0].split())
    repeat("--harness S1T0O0C0W0")
    assert {record.harness for record in read_records(tmp_path / "out")} == {"S1T0O0C0W0"}


def test_its_folder_is_locked_and_kept_from_other_kinds(tmp_path):
    study = Repeat(env=tally_env, policy=fickle(), out=tmp_path, limit=np.int64(1))
    with RunStore(tmp_path / "episodes.jsonl"), pytest.raises(UsageError, match="another run"):
        study.execute()
    study.execute()
    with pytest.raises(UsageError, match="another kind, repeat"):
        evaluate(tally_env, fickle(), out=tmp_path)


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"limit": 0}, "limit must be greater than or equal to 1, not 0"),
        ({"seed": 1.0}, "seed must be a whole number, not 1.0"),
        ({"concurrency": True}, "concurrency must be a whole number, not True"),
    ],
)
def test_a_wrong_option_is_named(given, says):
    with pytest.raises(UsageError, match=says):
        Repeat(out="unused", **given)


def test_tasks_that_are_left_out_are_counted_and_never_mixed_in(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Tally, "left_out", {"t0": "it pays for nothing"}, raising=False)
    given = {"out": tmp_path, "harnesses": "S0T0O0C0W0", "runs": 2, "concurrency": 1}
    every = evaluate(tally_env, fickle(), only="all", **given)
    assert (every["tasks"], every["left_out"]) == (6, 0) and every["score"] > 0
    sound = evaluate(tally_env, fickle(), **given)
    assert (sound["tasks"], sound["left_out"], sound["score"]) == (5, 1, 0)
    said = run_command(capsys, f"report {tmp_path}")[1]
    for shown in (said, (tmp_path / "report.html").read_text()):
        assert shown.count("Tasks left out by default, as unsound: 1.") == 1


def test_markdown_keeps_a_user_s_text_as_text():
    hostile = "a|b\n# <img src=x> [c](d)"
    row = Disagreement(scores={hostile: [0, 1]}).markdown().splitlines()[-1]
    assert row == r"| a\|b \# \<img src=x\> \[c\](d) | 0.000 | 1.000 |"


@pytest.mark.parametrize("line", ["schedule --steps 1", "eval --model m --out unused --dry-run"])
def test_a_schedule_and_a_dry_run_count_the_tasks_left_out(line, monkeypatch, capsys):
    monkeypatch.setattr(CRM, "left_out", {"create-000": "it pays for nothing"})
    for flags, times in (("", 1), ("--only all", 0)):
        code, out, err = run_command(capsys, f"{line} --env HarnessScaled-CRM-v0 {flags}")
        assert (code, (out + err).count("as unsound: 1.")) == (0, times)
