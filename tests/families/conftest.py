import pytest

from support.small_tasks import PROBLEM, QUESTION, TABLE_TASKS, write_lines
from support.tasks import reference_file


@pytest.fixture
def small_env(make, tmp_path):
    def build(name, **arguments):
        records = {"HumanEval": [PROBLEM], "HotpotQA": [QUESTION], "DBBench": TABLE_TASKS}
        if name in records:
            arguments["tasks"] = write_lines(tmp_path / "my tâsks.jsonl", records[name])
        elif name == "TauRetail":
            arguments.setdefault("tasks", reference_file("tau2-retail.tar.xz"))
        return make(f"HarnessScaled-{name}-v0", **arguments)

    return build
