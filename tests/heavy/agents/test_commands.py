"""The commands, on an agent with a loop of its own and a scripted model."""

import asyncio
import json
import os
from pathlib import Path

import gymnasium as gym
import pytest

from harness_gym.integrations import play_row, rows
from harness_gym.rollouts import read_records
from harness_gym.schedule import Schedule
from support import own_agent
from support.in_process import run_command
from support.model_server import ModelServer
from support.own_agent import ENV

pytestmark = pytest.mark.heavy


@pytest.fixture
def server():
    with ModelServer(own_agent.reads_descriptions) as server:
        yield server


@pytest.fixture
def command(capsys, monkeypatch, tmp_path, server):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(own_agent.__file__).parents[1]), prepend=os.pathsep)

    def run(line, expected=0):
        model = f"--model {server.model} --base-url {server.url}"
        code, out, error = run_command(capsys, line.format(env=f"--env {ENV}", model=model))
        assert code == expected, error
        return out + error * bool(expected)

    return run


def test_eval_resumes_and_compare_reads_it(command, server):
    assert "A first prompt is about" in command("eval {env} {model} --out a --dry-run")
    for out in "aba":
        calls = server.calls
        summary = json.loads(command(f"eval {{env}} {{model}} --out {out} --limit 2 --json"))
        assert (summary["score"], summary["unscored"]) == (1, 0)
    assert server.calls == calls
    command("compare a b --out both")
    assert Path("both/report.html").is_file()


def test_rollouts_in_processes_replay_and_become_rows_under_other_harnesses(command):
    command("rollout {env} {model} --out played.jsonl --processes 2 --concurrency 2")
    played = list(read_records("played.jsonl"))
    assert {(each.score, each.steps[0].phase) for each in played} == {(1, "side")}
    command("replay played.jsonl")
    assert "still do" in command("sft played.jsonl --harnesses S0T2O0 --out rows.jsonl")
    written = [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]
    assert len(written) == len(played)
    for row in written:
        first = row["completion"][0]
        assert first["content"] == f"I will use {first['tool_calls'][0]['function']['name']}."


def test_show_prints_the_first_request_and_check_does_not_pretend(command):
    assert "Write a title" in command("show S0T0O0 {env}")
    assert "cannot be checked without a model" in command("check {env}", expected=2)


def test_another_trainer_plays_a_row(server, monkeypatch):
    monkeypatch.setattr(rows, "_pools", pools := [])
    with gym.make(ENV) as env:
        row = next(iter(Schedule(env, 1, 1)))
    record = asyncio.run(play_row(row, server.url, "key", server.model, env=ENV))
    pools[0].close()
    assert (record.reward, server.calls) == (1, 3)
