"""A short version of `benchmarks/soak.py`."""

import json
import subprocess
import sys

import pytest

from support.tasks import PROJECT

SHORT_SOAK = """
import json, sys, soak
counts, _, left = soak.soak(54, 18, sys.argv[1])
print(json.dumps([counts, left, [*soak.COMMANDS, *soak.MALFORMED, *soak.TOOL_CALLS]]))
"""


@pytest.mark.heavy
def test_a_wild_policy_is_always_scored_and_leaves_nothing(backend):
    command = [sys.executable, "-c", SHORT_SOAK, backend]
    output = subprocess.check_output(command, cwd=PROJECT / "benchmarks")
    counts, left, moves = json.loads(output)
    assert counts["score 0.0"] + counts["score 1.0"] == 54
    assert [move for move in moves if move not in counts] == []
    assert [key for key in counts if key.startswith("problem")] == []
    assert left == {"descriptors": 0, "processes": 0, "folders": 0}
