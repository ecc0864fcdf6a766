import json
import os
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from harness_gym.rollouts import read_records

pytestmark = pytest.mark.heavy
HERE = Path(__file__).parent


def test_two_nodes_give_the_local_records_even_when_one_is_killed(tmp_path):
    pytest.importorskip("ray")
    private = runpy.run_path(HERE / "node.py")["PRIVATE_NETWORK"]
    if subprocess.run(["env", *private, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces, to keep Ray's ports to itself")
    subprocess.run(
        [*private, sys.executable, HERE / "scenario.py", tmp_path],
        env={**os.environ, "PYTHONPATH": str(HERE.parents[1])},
        check=True,
        timeout=600,
    )
    facts = json.loads((tmp_path / "facts.json").read_text())

    def records(name):
        return sorted(read_records(tmp_path / f"{name}.jsonl"), key=lambda record: record.seed)

    local, killed = records("local"), records("killed")
    assert [record.score for record in local] == [1, 0.5, 0] * 6
    assert records("ray") == local
    assert facts["own_agent"] == [1, 1]

    # That run has a `play` of its own, which its settings and labels show.
    assert [replace(each, labels={}, settings=local[0].settings) for each in killed] == local
    assert len((tmp_path / "killed.jsonl").read_text().splitlines()) == 18
    nodes = {record.labels["node"] for record in killed}
    assert len(nodes) == 2
    assert facts["doomed"] in nodes
    assert facts["played_again"] > 0
    assert facts["no_sandbox_outlives_its_node"]

    assert "has no task 't7'" in facts["mistake"]
    assert facts["no_sandbox_outlives_a_stop"]
    assert len(records("closed")) == 1
    assert (facts["command"]["episodes"], facts["command"]["score"]) == (6, 0.5)
