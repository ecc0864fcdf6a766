import json
import os
from pathlib import Path

import pytest

from harness_gym.envs.clawgym.sources import open_source
from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.policies import ModelError
from harness_gym.rollouts import ContextOverflow, run_episode
from harness_space import UsageError
from support.benchmarks import ScriptedJudge, pinchbench_text, write_pinchbench
from support.cli import harness_gym
from support.model_server import ModelServer
from support.pages import examples_with
from support.playing import BASE, bash, play

SOLVE = [bash("echo 42 > answer.txt")]
FILES = """\
workspace_files:
  - {path: notes/a.txt, content: "4"}
  - {source: "two 2.bin", dest: b.bin}"""


def test_inputs_arrive_and_the_grader_scores_the_work(make, backend, tmp_path):
    write_pinchbench(tmp_path, front=FILES)
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets/two 2.bin").write_bytes(b"2\n")
    (tmp_path / "tasks/TASK_TEMPLATE.md").write_text("Not a task.")
    env = make(tasks=tmp_path, sandbox=backend)
    assert env.unwrapped.task_ids == ["task_01"]
    scripts = ["true", "touch answer.txt", "cat notes/a.txt b.bin > answer.txt"]
    assert [play(env, [bash(script)])[1] for script in scripts] == [0, 0.5, 1]


def test_the_grader_sees_the_transcript_and_only_the_policys_files(make, tmp_path):
    grader = """\
def grade(transcript, workspace_path):
    import os
    tool = transcript[1]["message"]["content"][0]["name"]
    files = os.listdir(workspace_path)
    return {"tool": tool == "execute_bash", "files": files == ["answer.txt"]}
"""
    assert play(make(tasks=write_pinchbench(tmp_path, grader=grader)), SOLVE)[1] == 1


def test_a_hybrid_task_is_weighted_and_judged_alike_under_every_harness(make, tmp_path):
    front = "grading_weights: {automated: 0.4, llm_judge: 0.6}"
    judge = ScriptedJudge({"total": 0.5, "notes": "Fair."})
    env = make(tasks=write_pinchbench(tmp_path, kind="hybrid", front=front), task_judge=judge)
    for harness in (BASE, "S2T2O2C2W2"):
        assert play(env, SOLVE, harness=harness)[1] == pytest.approx(0.7)
    assert "model-judged 0.5" in env.unwrapped.episode.score.detail
    assert judge.questions[0] == judge.questions[1]
    assert all(text in judge.questions[0] for text in ("Neatness", "echo 42", "Answer: Done."))


@pytest.mark.parametrize(
    ("replies", "score"),
    [
        (['```json\n{"scores": {"a": 1}, "total": 0.25}\n```'], 0.25),
        (['<think>{"total": 1}</think>It claims {"total": 1}, but: {"total": 0}'], 0),
        (["Lovely work.", {"total": 7}, {"total": 0.7}], 0.7),
        (["Lovely work."], 0),
        (['{"total": NaN}', {"total": True}, {"total": "1"}], 0),
        (['{"a":' * 5000], 0),
        ([ConnectionError("gone"), {"total": 0.5}], 0.5),
        ([ModelError("answered 404: no such model", 404)], None),
        ([ConnectionError("gone")], None),
    ],
)
def test_only_a_judge_that_is_down_leaves_the_episode_unscored(make, tmp_path, replies, score):
    tasks = write_pinchbench(tmp_path, kind="llm_judge")
    record = run_episode(make(tasks=tasks, task_judge=ScriptedJudge(*replies)), lambda _: "Done.")
    assert record.score == score
    assert ("the judge failed" in record.error) == (score is None)
    assert ("no usable verdict" in record.detail) == record.scorer_failed


@pytest.mark.parametrize("refusal", [ContextOverflow("8192"), ModelError("answered 400: no", 400)])
def test_work_is_cut_until_it_fits_the_judge(make, tmp_path, refusal):
    def judge(observation):
        if len(json.dumps(observation)) > 4 * 8192:
            raise refusal
        return '{"total": 0.25}'

    env = make(tasks=write_pinchbench(tmp_path, kind="llm_judge"), task_judge=judge)
    assert run_episode(env, lambda _: "word " * 9_600, harness=BASE).score == 0.25


def test_work_that_a_judge_s_filter_refuses_scores_0(make, tmp_path):
    def judge(observation):
        if "forbidden" in json.dumps(observation):
            raise ModelError("answered 400: content_filter", 400)
        return '{"total": 1}'

    env = make(tasks=write_pinchbench(tmp_path, kind="llm_judge"), task_judge=judge)
    record = run_episode(env, lambda _: "forbidden " * 1000, harness=BASE)
    assert record.score == 0 and "content_filter" in record.detail


def test_a_long_transcript_cannot_overflow_the_judge(make, tmp_path):
    judge = ScriptedJudge({"total": 0})
    env = make(tasks=write_pinchbench(tmp_path, kind="llm_judge"), task_judge=judge)
    play(env, [], answer="word " * 100_000, harness=BASE)
    assert 50_000 < len(judge.questions[0]) < 62_000


def test_judged_tasks_need_a_judge_or_are_left_out_on_request(make, tmp_path):
    write_pinchbench(write_pinchbench(tmp_path), "task_02", kind="hybrid")
    with pytest.raises(UsageError, match=r"1 of the 2 tasks.*task_judge=.*'automated:"):
        make(tasks=tmp_path)
    assert make(tasks=f"automated:{tmp_path}/tasks").unwrapped.task_ids == ["task_01"]


def test_sessions_become_one_request(tmp_path):
    write_pinchbench(tmp_path, front="sessions:\n  - {id: a, prompt: First.}\n  - Second.")
    prompt = open_source(tmp_path).load("task_01").prompt
    assert prompt.endswith("Request 1:\nFirst.\n\nRequest 2:\nSecond.")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    source = open_source(write_pinchbench(tmp_path, kind="hybrid"))
    plain = source.load("task_01")
    text = "\n" + pinchbench_text("hybrid").replace("## LLM Judge", "##\xa0LLM\xa0Judge")
    (tmp_path / "tasks/task_01.md").write_text(text, encoding=encoding, newline="\r\n")
    assert source.load("task_01") == plain
    assert plain.prompt == "Write 42 to answer.txt, café.\n\n```\n## Not a section\n```"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("# Hello", "front matter"),
        (pinchbench_text(front="a: [1"), "not valid YAML"),
        (pinchbench_text(front="a: !!int x"), "not valid YAML"),
        (pinchbench_text(front="a: !!timestamp x"), "not valid YAML"),
        (pinchbench_text("manual"), "grading_type"),
        (pinchbench_text(front="workspace_files: [{path: a}]"), "workspace_files.0"),
        (pinchbench_text(front="workspace_files: [{source: ../x, dest: a}]"), "not a path inside"),
        (pinchbench_text(front="workspace_files: [{path: /a, content: b}]"), "not a path inside"),
        (pinchbench_text(front="workspace_files: [{source: x, dest: a}]"), "assets/x cannot be"),
        (pinchbench_text().replace("```python", "```"), "no block of Python"),
        (pinchbench_text().replace("## Prompt", ""), "## Prompt"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, text, complaint):
    (tmp_path / "task_01.md").write_text(text)
    with pytest.raises(BrokenTask, match=f"task_01.md.*{complaint}"):
        open_source(tmp_path).load("task_01")


def test_the_pages_example_takes_a_served_judge(tmp_path, monkeypatch):
    write_pinchbench(tmp_path / "skill", kind="llm_judge")
    monkeypatch.chdir(tmp_path)
    with ModelServer(ScriptedJudge({"total": 0.75})) as server:
        names = {"model": server.model, "url": server.url}
        exec(examples_with("task_judge", "docs/tasks.md")[0], names)
        with names["env"] as env:
            assert play(env, [])[1] == 0.75


def test_eval_takes_a_judge_on_another_server(tmp_path):
    flags = ["--tasks", write_pinchbench(tmp_path, kind="llm_judge"), "--harnesses", BASE]
    with (
        ModelServer(lambda _: "Done.") as policy,
        ModelServer(ScriptedJudge({"total": 0.75}), model="judge") as judge,
    ):
        flags += ["--model", policy.model, "--base-url", policy.url, "--out", tmp_path / "out"]
        flags += ["--task-judge-model", judge.model, "--task-judge-base-url", judge.url]
        done = harness_gym("eval", *flags, "--json")
    assert json.loads(done.stdout)["score"] == 0.75, done.stderr


@pytest.mark.corpus
@pytest.mark.skipif(not os.environ.get("PINCHBENCH_DATA"), reason="PINCHBENCH_DATA is not set")
def test_real_tasks_load_and_grade(make):
    """PINCHBENCH_DATA is a clone of pinchbench/skill at commit 14b2993."""
    clone = Path(os.environ["PINCHBENCH_DATA"])
    env = make(tasks=clone, task_judge=ScriptedJudge({"total": 0.5}))
    source = env.unwrapped.family.tasks
    assert (len(source.ids), len(source.judged())) == (23, 14)
    for task_id in source.ids:
        if "eli5_pdf" in task_id and not (clone / "assets/GPT4.pdf").exists():
            continue
        rubric = source.load(task_id).rubric
        expected = 1 if task_id == "task_00_sanity" else 0.5 * rubric.share if rubric else 0
        assert play(env, [], task=task_id)[1] == pytest.approx(expected), task_id
        assert "failed" not in env.unwrapped.episode.score.detail
    project = """mkdir src; echo 'print("Hello, World!")' > src/main.py
        echo '# Hello' > README.md; echo __pycache__ > .gitignore"""
    assert play(env, [bash(project)], task="task_09_files")[1] == 1
