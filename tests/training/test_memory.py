"""The estimate, against peaks that `benchmarks/training_memory.py --out` recorded."""

import json
from pathlib import Path

import pytest

from harness_gym.training.memory import ModelShape, Workload, estimate_memory

LINES = Path(__file__).with_name("measured-peaks.jsonl").read_text().splitlines()
MEASURED = list(map(json.loads, LINES))


@pytest.mark.parametrize("case", MEASURED, ids=lambda case: case["name"])
def test_the_estimate_is_near_each_measured_peak(case):
    estimate = estimate_memory(ModelShape(**case["model"]), Workload(**case["workload"])).peak
    ratio = estimate / case["peak"]
    assert 0.95 < ratio < 1.4
