import pytest

from harness_gym.envs.crm import CRM
from harness_gym.rollouts import Job, collect
from harness_space import UsageError


def test_naming_a_default_resumes_the_same_run(tmp_path):
    asked = []

    def run(**arguments):
        records = collect(
            "HarnessScaled-CRM-v0",
            lambda _: asked.append(1) or "Done.",
            [Job(task, "S0T0O0C0W0", 0)],
            env_kwargs=arguments,
            out=tmp_path / "episodes.jsonl",
        )
        return [record.source for record in records]

    task = CRM().task_ids[0]
    assert run() == run(tasks="crm") == ["crm"]
    assert run(space="paper") == ["crm"]
    with pytest.raises(UsageError, match='space was "paper" and is now "realistic"'):
        run(space="realistic")
    assert len(asked) == 1
