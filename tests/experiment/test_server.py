"""`evaluation.server`, with a scripted model in a process that the experiment starts."""

import shlex
import sys
from pathlib import Path

import pytest

from harness_gym.experiment.definition import load_experiment
from harness_gym.experiment.evaluate import policy_for, take_test
from harness_gym.rollouts import CollectionError, read_records

TESTS = Path(__file__).parents[1]
SERVER = f"""
import sys, time
sys.path.insert(0, {str(TESTS)!r})
from support.model_server import ModelServer
server = ModelServer(lambda request: "The window is " + sys.argv[3], model=sys.argv[1])
server.port = int(sys.argv[2])
with server:
    time.sleep(120)
"""


def run_behind(code, out):
    command = shlex.join([sys.executable, "-c", code, "{model}", "{port}", "{window}"])
    changes = {"out": str(out), "evaluation": {"server": command, "concurrency": 2}}
    return load_experiment(str(TESTS / "samples/experiment-v1/experiment.yaml"), [changes]).runs()[
        0
    ]


def test_a_test_is_taken_through_the_server(tmp_path):
    run = run_behind(SERVER, tmp_path)
    with policy_for(run, "a folder/model", sharing=1) as policy:
        scored = take_test(run, "base", policy)
    assert (scored.score, scored.episodes, scored.unscored) == (0, 6, 0)
    record, *_ = read_records(run.folder / "tests" / "base")
    assert record.settings["policy"]["model"] == "a folder/model"
    assert record.steps[0].reply["content"] == "The window is 3584"


def test_a_server_that_ends_at_once_is_not_waited_for(tmp_path):
    started = policy_for(run_behind("pass", tmp_path), "model", sharing=1)
    with pytest.raises(CollectionError, match="ended as it started"), started:
        pass
