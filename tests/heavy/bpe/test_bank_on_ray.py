import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from harness_gym.envs.bpe import read_bank

pytestmark = pytest.mark.heavy
HERE = Path(__file__).parent


def test_ray_evolves_the_very_bank_that_one_thread_does(tmp_path):
    pytest.importorskip("ray")
    isolated = runpy.run_path(HERE.parent / "ray" / "node.py")["PRIVATE_NETWORK"]
    if subprocess.run(["env", *isolated, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces, to keep Ray's ports to itself")
    command = [*isolated, sys.executable, HERE / "on_ray.py", tmp_path]
    subprocess.check_call(
        command, env=os.environ | {"PYTHONPATH": str(HERE.parents[1])}, timeout=600
    )
    local, remote = (tmp_path / name / "bank.json" for name in ("local", "ray"))
    assert local.read_bytes() == remote.read_bytes()
    assert [each.episodes for each in read_bank(remote).ledger.history] == [6, 6]
    assert read_bank(remote).search_priorities
