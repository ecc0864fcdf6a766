"""A real model goes through `eval` to a report."""

import json
import subprocess
import sys

import pytest

from harness_gym.rollouts import read_records

pytestmark = pytest.mark.heavy
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_smollm2_is_evaluated_on_starter_tasks(tmp_path):
    pytest.importorskip("transformers")
    flags = (
        f"eval --local --model {MODEL} --chat-template chatml --temperature 0 --max-tokens 24 "
        "--tasks starter --limit 2 --harnesses S0T0O0C0W0,S0T1O0C0W0 --max-turns 2"
    )
    done = subprocess.run(
        [sys.executable, "-m", "harness_gym", *flags.split(), "--out", tmp_path],
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["episodes"], summary["unscored"], summary["scripted"]) == (4, 0, False)
    assert list(summary["effects"]) == ["T1"]
    assert summary["tokens"]["prompt"] > summary["tokens"]["completion"] > 0
    assert all(r.steps[0].reply["content"] for r in read_records(tmp_path / "episodes.jsonl"))
    assert f"Evaluation of {MODEL}" in (tmp_path / "report.html").read_text()
