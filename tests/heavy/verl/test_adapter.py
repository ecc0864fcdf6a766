import os
import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.heavy
HERE = Path(__file__).parent


def test_the_adapter_inside_verls_own_classes():
    if find_spec("transfer_queue") is None:
        pytest.skip("needs an environment made from tests/heavy/verl/requirements.txt")
    private = runpy.run_path(HERE.parent / "ray" / "node.py")["PRIVATE_NETWORK"]
    if subprocess.run(["env", *private, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces, to keep Ray's ports to itself")
    subprocess.run(
        [*private, sys.executable, "-m", "pytest", "-q", "--tb=short", HERE / "adapter_checks.py"],
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join(map(str, HERE.parents[1:3])),
            "HF_HUB_OFFLINE": "1",
            "OMP_NUM_THREADS": "1",
            # Ray reads these as it is imported. The first keeps it to loopback.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            # At Ray's usual priority, the workers starve on a busy machine.
            "RAY_worker_niceness": "0",
        },
        check=True,
        timeout=900,
    )
