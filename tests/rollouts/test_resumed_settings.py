from functools import partial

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


def test_other_settings_are_refused_before_anything_is_played(tmp_path):
    out = tmp_path / "episodes.jsonl"
    new, old = (Job(task, "S0T0O0C0W0", 0) for task in CRM().task_ids[:2])
    run = partial(collect, "HarnessScaled-CRM-v0", lambda _: "Done.", out=out, concurrency=1)
    list(run([old]))
    with pytest.raises(UsageError, match="max_turns"):
        list(run([new, old], env_kwargs={"max_turns": 3}))
    assert len(out.read_text().splitlines()) == 1
