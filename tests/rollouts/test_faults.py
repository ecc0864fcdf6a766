"""The real command, with real sandboxes, through each fault and then a rerun."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.rollouts import read_records
from support import model_server as faults
from support.model_server import ModelServer
from support.processes import eventually, running, unique_sleep
from support.scripted_models import shell_user
from support.tasks import write_task

TASKS = 6


class Run:
    """Six tasks, two at a time. `trouble` answers in place of the model, where it gives a reply."""

    def __init__(self, folder):
        self.folder, self.out, self.temp = folder, folder / "episodes.jsonl", folder / "temp"
        self.temp.mkdir()
        for number in range(TASKS):
            write_task(folder / f"tasks/t{number}", user_query=f"Job {number}.", script="echo 1")
        self.sleep, self.started, self.trouble = unique_sleep(), [], lambda number: None
        self.server = ModelServer(self.model)

    def model(self, request):
        number = int(request["messages"][1]["content"].split("Job ")[1][0])
        if len(request["messages"]) == 2:
            self.started.append(number)
            return shell_user(request, f"{self.sleep} &")
        return self.trouble(number) or "Done."

    def arguments(self, out=None):
        return [
            *("rollout", "--json", "--tasks", f"{self.folder}/tasks", "--harnesses", "S0T1O1C0W0"),
            *("--model", self.server.model, "--base-url", self.server.url),
            *("--out", str(out or self.out), "--concurrency", "2", "--retries", "0"),
        ]

    def start(self, *before, out=None):
        return subprocess.Popen(
            [*before, sys.executable, "-m", "harness_gym", *self.arguments(out)],
            env={**os.environ, "TMPDIR": str(self.temp)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A test runner in the background passes on that it ignores Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def assert_recovers(self, finished):
        """No sandbox lives on, and a rerun plays exactly the episodes that have no score."""
        assert eventually(lambda: not running(self.sleep) and not list(self.temp.iterdir()), 20)
        kept = [record for record in read_records(self.out) if record.score is not None]
        assert len(kept) == finished
        self.started, self.trouble = [], lambda number: None
        rerun = CliRunner().invoke(app, self.arguments(), catch_exceptions=False)
        assert json.loads(rerun.stdout)["episodes"] == TASKS
        assert sorted([*self.started, *(int(each.task[1]) for each in kept)]) == list(range(TASKS))
        records = list(read_records(self.out))
        assert records[:finished] == kept
        assert sorted((each.task, each.score) for each in records) == [
            (f"t{number}", 1) for number in range(TASKS)
        ]
        assert len(self.out.read_text().splitlines()) == TASKS


@pytest.fixture
def run(tmp_path):
    run = Run(tmp_path)
    with run.server:
        yield run


@pytest.mark.parametrize(
    ("sent", "exit_code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)], ids=["kill-9", "ctrl-c"]
)
def test_a_signal(run, sent, exit_code):
    release, waiting = threading.Event(), []

    def hang(number):
        if number >= 3:
            waiting.append(number)
            release.wait(200)

    run.trouble = hang
    with run.start() as process:
        try:
            assert eventually(lambda: len(waiting) == 2 == running(run.sleep), 120)
            process.send_signal(sent)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
            release.set()
    assert (process.returncode, "Traceback" in errors) == (exit_code, False)
    run.assert_recovers(finished=3)


def test_a_server_that_gives_429_500_an_empty_reply_and_half_a_reply(run):
    replies = [None, faults.failure(429), faults.failure(500), faults.EMPTY, faults.HALF, None]
    run.trouble = replies.__getitem__
    process = run.start()
    printed, errors = process.communicate(timeout=200)
    summary = {
        "episodes": 6,
        "unscored": 4,
        "score": None,
        "end_reasons": {"error": 4, "answer": 2},
    }
    printed = json.loads(printed)
    assert not any(printed.pop("mishaps").values())
    assert (process.returncode, printed) == (1, {**summary, "left_out": 0})
    assert errors.splitlines()[-1].startswith("error: 4 episodes are unscored; run again")
    run.assert_recovers(finished=2)


def test_a_server_that_drops(run):
    def drop(number):
        if number >= 2:
            eventually(lambda: run.out.read_text().count("\n") >= 2)
            run.server.stop()
            return faults.DROPPED

    run.trouble = drop
    process = run.start()
    printed, _ = process.communicate(timeout=200)
    assert (process.returncode, json.loads(printed)["unscored"]) == (1, 4)
    run.server.start()
    run.assert_recovers(finished=2)


def test_a_full_disk(run):
    (disk := run.folder / "disk").mkdir()
    private = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    mount = 'mount -t tmpfs -o size=16k none "$0"'
    if subprocess.run(["env", *private, mount, disk], capture_output=True).returncode:
        pytest.skip("needs user namespaces, to mount a small disk of its own")
    script = f'{mount} && "$@"; status=$?; cp "$0/episodes.jsonl" "$0/.."; exit $status'
    process = run.start(*private, script, disk, out=disk / "episodes.jsonl")
    errors = process.communicate(timeout=200)[1]
    assert process.returncode == 1
    assert "No space left on device" in errors.splitlines()[-1]
    assert "Traceback" not in errors
    whole = [json.loads(line) for line in run.out.read_text().splitlines()]
    assert 0 < len(whole) < TASKS
    run.assert_recovers(finished=len(whole))
