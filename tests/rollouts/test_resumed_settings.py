import json
import sys
from functools import partial

import pytest

from harness_gym import __version__
from harness_gym.envs.crm import CRM
from harness_gym.evaluation import evaluate
from harness_gym.rollouts import EpisodeRecord, Job, collect
from harness_space import UsageError, load_space

SPACE = "{extends: paper, components: {S: {S3: {prompt: {system: PROMPT}}}}}"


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


def test_a_resume_across_a_scoring_correction_says_so_once(tmp_path, recwarn):
    out = tmp_path / "episodes.jsonl"
    jobs = [Job(task, "S0T0O0C0W0", 0) for task in CRM().task_ids[:3]]
    run = partial(collect, "HarnessScaled-CRM-v0", lambda _: "Done.", out=out, concurrency=1)
    for _ in range(2):
        assert {record.scored_by for record in run(jobs[:2])} == {__version__}
    assert not [each for each in recwarn if each.category is UserWarning]
    first_release = [json.loads(line) for line in out.read_text().splitlines()]
    for record in first_release:
        del record["scored_by"], record["settings"]["runtime"], record["settings"]["sources"]
    out.write_text("".join(json.dumps(record) + "\n" for record in first_release))
    run = partial(run, env_kwargs={"python": "/usr/bin/python3"})
    with pytest.warns(UserWarning, match=r"mixed.*since 0\.1\.0.*CHANGELOG") as said:
        assert [record.scored_by for record in run(jobs)] == ["0.1.0", "0.1.0", __version__]
    assert len(said) == 1


def test_other_settings_are_refused_before_anything_is_played(tmp_path):
    out = tmp_path / "episodes.jsonl"
    new, old = (Job(task, "S0T0O0C0W0", 0) for task in CRM().task_ids[:2])
    run = partial(collect, "HarnessScaled-CRM-v0", lambda _: "Done.", out=out, concurrency=1)
    list(run([old]))
    with pytest.raises(UsageError, match="max_turns"):
        list(run([new, old], env_kwargs={"max_turns": 3}))
    assert len(out.read_text().splitlines()) == 1


@pytest.mark.parametrize("given", [str, load_space])
def test_a_space_may_be_edited_except_where_it_has_a_score(tmp_path, given):
    def run(prompt, harness):
        space = tmp_path / "mine.yaml"
        space.write_text(SPACE.replace("PROMPT", prompt))
        job, arguments = Job(CRM().task_ids[0], harness, 0), {"space": given(space)}
        out = tmp_path / f"{harness}.jsonl"
        list(
            collect("HarnessScaled-CRM-v0", lambda _: "Done.", [job], env_kwargs=arguments, out=out)
        )
        return out.read_text()

    untouched = run("Be brief.", "S0T0O0C0W0")
    assert run("Be brief.", "S3T0O0C0W0") == run("Be brief.", "S3T0O0C0W0")
    assert run("Be bold.", "S0T0O0C0W0") == untouched
    with pytest.raises(UsageError, match="definition of S3T0O0C0W0 has changed"):
        run("Be bold.", "S3T0O0C0W0")


def test_another_interpreter_or_no_sandbox_is_another_run(tmp_path):
    out, jobs = tmp_path / "episodes.jsonl", [Job(CRM().task_ids[0], "S0T0O0C0W0", 0)]
    run = partial(collect, "HarnessScaled-CRM-v0", lambda _: "Done.", jobs, out=out)
    for same in ({}, {"python": sys.executable, "sandbox": "landlock"}):
        list(run(env_kwargs=same))
    for name, value in (("python", "/opt/other/python"), ("sandbox", "none")):
        with pytest.raises(UsageError, match=f'{name} was null and is now "{value}"'):
            list(run(env_kwargs={name: value}))


def answering(text):
    return lambda observation: text


def test_a_resumed_evaluation_reads_each_transcript_once(tmp_path, monkeypatch):
    run = partial(evaluate, "HarnessScaled-CRM-v0", answering("Done."), out=tmp_path, limit=1)
    first, read, from_dict = run(), [], EpisodeRecord.from_dict

    def counting(data):
        read.extend([data["job"]] * ("steps" in data))
        return from_dict(data)

    monkeypatch.setattr(EpisodeRecord, "from_dict", counting)
    assert run() == first
    assert len(read) == len(set(read)) == 19
