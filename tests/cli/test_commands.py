import json
import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from support.chat import assert_valid_prompt
from support.cli import harness_gym
from support.in_process import run_command
from support.pages import examples
from support.tasks import write_task


def test_the_demo_shows_where_the_memoriser_breaks(tmp_path):
    run = harness_gym("demo", "--limit", 1, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert "scripted" in run.stdout
    assert re.search(r"T0 +plain names +1\.00 +1\.00", run.stdout)
    assert re.search(r"T2 +opaque.* 1\.00 +0\.00", run.stdout)
    assert (
        "The reader scores 1.00 under the base harness, and 1.00 under the other 17" in run.stdout
    )
    assert (tmp_path / "runs/demo/memoriser/report.html").is_file()


def test_show_prints_a_prompt_after_compaction():
    task = ("--tasks", "starter", "--task", "trace_releases-000")
    prompt = json.loads(harness_gym("show", "S2T2O1C2W0", *task, "--turns", 7, "--json").stdout)
    assert_valid_prompt(prompt)
    assert "summary.md" in prompt["messages"][2]["content"]


def test_a_person_can_play_and_the_terminal_is_left_alone(tmp_path):
    typed = "My plan.\nrun_shell printf '\\033[2J' &&\\\necho 42 > answer.txt\nDone.\n"
    task = write_task(tmp_path / "task")
    run = harness_gym("play", "--tasks", task, "--harness", "S0T1O0C0W1", typed=typed)
    assert run.stdout.endswith("Score 1.000 (answer).\n")
    assert "\\x1b[2J" in run.stdout


def test_doctor_names_the_backend_the_limits_and_what_is_missing(tmp_path, backend):
    task = write_task(tmp_path / "task", checker="import yaml, not_installed")
    run = harness_gym("doctor", "--tasks", task, "--sandbox", backend)
    assert run.returncode == 1
    for expected in (f"Sandbox: {backend}", "watchdog", "not_installed: MISSING", "yaml: present"):
        assert expected in run.stdout


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["show", "--tasks", "no such folder"], "no such folder"),
        (["show", "--env", "HarnessScaled-Clawgym-v0"], "HarnessScaled-ClawGym"),
        (["show", "--env", "absent:HarnessScaled-X-v0"], "no module 'absent'"),
        (["show", "--env", "json.absent:HarnessScaled-X-v0"], "no module 'json.absent'"),
        (["show", "--env", "./mine.py:HarnessScaled-X-v0"], "without its folder or .py"),
        (["show", "--env", "HarnessScaled-Guessing-v0"], "--env MODULE:ID"),
        (["show", "--env-args", '{"fresh_names": "false"}'], "must be True or False"),
        (["show", "--env-args", '{"odd": 1}'], "nor its family takes 'odd'"),
        (["train", "trl-grpo", "stpes=3", "--show"], "Did you mean 'steps'"),
        (["data", "get", "clawgim"], "Did you mean 'clawgym'"),
    ],
)
def test_a_mistake_is_one_line_and_exit_2(capsys, arguments, says):
    code, _, error = run_command(capsys, shlex.join(arguments))
    assert (code, len(error.splitlines())) == (2, 1)
    assert says in error


def test_the_version_is_the_installed_one():
    assert harness_gym("--version").stdout == f"harness-gym {version('harness-gym')}\n"


def test_an_id_may_name_a_module_in_the_current_folder(tmp_path):
    (tmp_path / "my_module.py").write_text(examples("docs/families.md")[0])
    program = Path(sys.executable).with_name("harness-gym")
    command = [program, "show", "--env", "my_module:HarnessScaled-Guessing-v0"]
    assert b"Find the number" in subprocess.check_output(command, cwd=tmp_path)
