"""Runs the examples in the docs against a scripted server."""

import json

import pytest

from support.clerk import needs_a_plan
from support.in_process import run_command
from support.model_server import ModelServer
from support.pages import examples


def scripted(request):
    """The clerk cannot follow other harnesses, and a server that fails is retried for minutes."""
    has_levers = request["messages"][0]["content"].startswith("Complete the user's task")
    return needs_a_plan(request) if has_levers else "I cannot."


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with ModelServer(scripted) as server:

        def run_line(line):
            line = line.replace("$MODEL", server.model).replace("$URL", server.url)
            return run_command(capsys, line.removeprefix("harness-gym "))

        yield run_line


def test_the_examples_run(run):
    page = "docs/levers.md"
    lines = [line for block in examples(page, "bash") for line in block.splitlines()]
    assert lines
    # Compiling needs DSPy, and has a heavy test.
    for line in (line for line in lines if "levers compile" not in line):
        code, said, error = run(line)
        assert code == 0 and said, error
    for block in examples(page):
        exec(block, {"policy": needs_a_plan})


def test_json_output_of_a_run_on_one_task_of_each_side(run):
    code, said, _ = run("tune --model $MODEL --base-url $URL --budget 8 --limit 1 --out run --json")
    assert (code, json.loads(said)["format"]) == (0, "harness-gym/tuning")
    assert json.loads(said)["held_out_tasks"] == 1


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("levers replay missing", "no file missing"),
        ("levers eval missing --model $MODEL --base-url $URL --out run", "no file missing"),
        ("tune --model $MODEL --base-url $URL --out run --space paper", "--space does not go"),
        ("tune --model $MODEL --base-url $URL --out run --max-turns 3", "--max-turns does not"),
        ("tune --model $MODEL --base-url $URL --out run --weights [", "not valid JSON"),
        ("tune --model $MODEL --base-url $URL --out run --optimiser bandt", "'bandit'"),
    ],
)
def test_a_mistake_is_one_line(run, line, complaint):
    code, _, error = run(line)
    assert (code, error.strip().count("\n")) == (2, 0)
    assert complaint in error
