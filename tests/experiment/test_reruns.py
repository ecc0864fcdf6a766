"""A rerun of an experiment finishes what was lost, or fails. The model is a script."""

import json
import os
import shlex
import signal
import subprocess
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest
import yaml

from harness_gym.experiment import worker
from harness_gym.experiment.definition import load_experiment
from harness_gym.experiment.evaluate import tests_to_take as to_take
from harness_gym.experiment.result import ExperimentResult
from harness_gym.experiment.run_state import STATE
from harness_gym.experiment.scheduler import check_scores, start_afresh, work_through
from harness_gym.storage.locks import locked
from harness_space import UsageError
from support.cli import harness_gym
from support.processes import eventually, running, unique_sleep

SAMPLE = Path(__file__).parents[1] / "samples/experiment-v1/experiment.yaml"


@pytest.fixture
def run(tmp_path):
    tests = {"held out": {"harnesses": "base", "budget": 2}, "base": {"budget": 20}}
    changes = {"out": str(tmp_path), "evaluation": {"concurrency": 1, "tests": tests}}
    return load_experiment(str(SAMPLE), [changes]).runs()[0]


@pytest.fixture
def take(run, monkeypatch):
    def take_tests(lost=()):
        asked = []

        def policy(observation):
            asked.append(observation)
            if len(asked) in lost:
                raise RuntimeError("an outage")
            return "Done."

        monkeypatch.setattr(worker, "policy_for", lambda *_: nullcontext(policy))
        monkeypatch.setattr(worker, "_logged", lambda _: nullcontext())
        assert worker.finish(run, None, 1)
        return len(asked)

    return take_tests


@pytest.mark.parametrize("lost", [(5, 6, 7), (22,)])
def test_lost_episodes_are_played_on_a_rerun(run, take, lost):
    assert take(lost) == 22
    assert to_take(run) == ["base"]
    assert take() == len(lost)
    assert ExperimentResult.gather(run.experiment).runs[0].unscored == 0
    assert list(work_through([run], 1, None)) == []


def test_a_finished_test_is_checked_for_edits(run, take):
    take()
    check_scores(run, keep_scores=False)
    file = run.folder / "tests/base/episodes.jsonl"
    digest = json.loads(file.read_text().splitlines()[0])["task_digest"]
    file.write_text(file.read_text().replace(digest, "0" * 12))
    with pytest.raises(UsageError, match="before a change to the task"):
        check_scores(run, keep_scores=False)
    check_scores(run, keep_scores=True)
    assert "is mixed" in ExperimentResult.gather(run.experiment).text()
    start_afresh(run)
    assert take() == 22
    assert not ExperimentResult.gather(run.experiment).mixed


@pytest.mark.heavy
def test_a_run_that_another_process_holds_is_no_success(run):
    with locked(run.folder / STATE):
        assert [news.is_failure for news in work_through([run], 1, None)] == [False, True]


@pytest.mark.heavy
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_server_and_its_children_end_with_their_starter(ending):
    sleep = unique_sleep()
    code = (
        "import sys\nfrom harness_gym.rollouts.child_process import stopped_at_exit\n"
        "with stopped_at_exit(['sh', '-c', sys.stdin.read()]) as child:\n"
        "    print(flush=True)\n    child.wait()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    interruptible = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen([sys.executable, "-c", code], preexec_fn=interruptible, **pipes) as own:
        own.stdin.write(f"{sleep} & wait".encode())
        own.stdin.close()
        own.stdout.readline()
        assert eventually(lambda: running(sleep))
        os.kill(own.pid, ending)
    assert eventually(lambda: not running(sleep))


SERVER = """
import os, sys, time
from pathlib import Path
sys.path.insert(0, sys.argv[2])
from support.model_server import ModelServer
asked = Path(sys.argv[3])
is_first = not asked.exists()
def reply(request):
    if is_first:
        asked.with_suffix(".new").write_text(f"{os.getpid()} {os.getppid()}")
        asked.with_suffix(".new").rename(asked)
        time.sleep(90)
    return "Done."
server = ModelServer(reply)
server.port = int(sys.argv[1])
with server:
    time.sleep(90)
"""


def is_alive(pid):
    with suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False


@pytest.mark.heavy
@pytest.mark.parametrize("victim", ["experiment", "worker"])
def test_after_kill_9_nothing_is_left_and_a_rerun_finishes(tmp_path, victim):
    asked, file = tmp_path / "asked", tmp_path / "experiment.yaml"
    server = [sys.executable, "-c", SERVER, "{port}", str(SAMPLE.parents[2]), str(asked)]
    definition = yaml.safe_load(SAMPLE.read_text()) | {"out": str(tmp_path / "out")}
    definition["evaluation"] |= {"server": shlex.join(server), "concurrency": 1}
    definition["evaluation"]["tests"]["held out"] |= {"harnesses": "base", "budget": 2}
    file.write_text(yaml.safe_dump(definition))
    words = ["experiment", str(file), "--arm", "untrained", "--seed", "0"]
    with subprocess.Popen([sys.executable, "-m", "harness_gym", *words]) as first:
        assert eventually(asked.exists, 80)
        server_pid, worker_pid = map(int, asked.read_text().split())
        os.kill(first.pid if victim == "experiment" else worker_pid, signal.SIGKILL)
    assert first.returncode
    again = harness_gym(*words)
    assert again.returncode == 0, again.stderr
    assert not is_alive(server_pid) and not is_alive(worker_pid)
    (finished,) = json.loads((tmp_path / "out/results.json").read_text())["runs"]
    assert (finished["episodes"], finished["unscored"]) == (8, 0)
