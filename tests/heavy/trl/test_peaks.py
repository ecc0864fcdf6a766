"""The estimate of memory, against the peak of two real steps with the installed trainer."""

import runpy

import pytest

from support.tasks import PROJECT
from support.tiny_model import save_tiny_model

pytestmark = pytest.mark.heavy
pytest.importorskip("trl")


@pytest.mark.parametrize("changes", [["lora=null"], []], ids=["every weight", "LoRA"])
def test_the_estimate_is_near_the_peak(changes, tmp_path):
    benchmark = runpy.run_path(str(PROJECT / "benchmarks" / "training_memory.py"))
    tokenizer = benchmark["AutoTokenizer"].from_pretrained(save_tiny_model(tmp_path))
    found = benchmark["measure"](tokenizer, "tiny", 64, 256, 0, changes)
    assert 0.9 < found["estimate"] / found["peak"] < 1.4
