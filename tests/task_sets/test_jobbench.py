import json

import pytest

from harness_gym.envs.clawgym.jobbench.source import JobBenchTasks
from harness_gym.envs.clawgym.sources import open_source
from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.rollouts import run_episode
from harness_space import ToolCall, UsageError
from support.benchmarks import RUBRICS, ScriptedJudge, write_jobbench
from support.chat import call
from support.playing import BASE, bash, play

REPORT = bash("echo 'The total is 42 kg.' > output/report.md; echo scratch > elsewhere.txt")


@pytest.fixture
def judged(make, tmp_path, monkeypatch):
    """Office files are tested with their libraries, under tests/heavy."""
    monkeypatch.setattr(JobBenchTasks, "modules", ())
    write_jobbench(tmp_path / "lawyer/task1")
    return lambda judge, **more: make(tasks=tmp_path, task_judge=judge, **more)


def test_tasks_are_found_from_any_level(tmp_path):
    write_jobbench(tmp_path / "dataset/main/lawyer/task1")
    (tmp_path / "dataset/main/lawyer/task1/task_folder/._TASK_INSTRUCTIONS.txt").touch()
    for copy in ("main/__MACOSX/task1", "main/.Trash/task1", ".backup"):
        write_jobbench(tmp_path / "dataset" / copy)
    parts = ["dataset", "main", "lawyer", "task1"]
    for depth in range(5):
        source = open_source(tmp_path.joinpath(*parts[:depth]))
        assert source.ids == ["/".join(parts[depth:]) or "task1"]
    paths = [file.path for file in source.load("task1").inputs]
    assert paths == ["task_folder/TASK_INSTRUCTIONS.txt", "output"]


def test_an_item_earns_its_weight_only_if_every_criterion_passes(judged, backend):
    judge = ScriptedJudge(*({"passed": p} for p in ([True, True], [False], [True, False], [True])))
    env = judged(judge, sandbox=backend)
    assert [play(env, [REPORT])[1] for _ in range(2)] == [0.75, 0.25]
    assert "--- report.md ---\nThe total is 42 kg." in judge.questions[0]
    assert "scratch" not in judge.questions[0]


def test_no_deliverables_score_0_without_asking(judged):
    judge = ScriptedJudge({"passed": [True, True]})
    for script in ("touch output/empty.md", "rmdir output", "mkfifo output/pipe"):
        assert play(judged(judge), [bash(script)])[1] == 0
    assert judge.questions == []


def test_a_verdict_of_the_wrong_length_gives_0(judged):
    replies = iter([call("execute_bash", REPORT.arguments), "Done."])
    env = judged(ScriptedJudge({"passed": [True]}))
    record = run_episode(env, lambda _: next(replies), harness=BASE)
    assert (record.score, record.end_reason) == (0, "answer")
    assert "must list 2 values" in record.detail


def test_databases_notebooks_and_pictures_reach_the_judge_within_bounds(judged):
    code = """
import json, sqlite3, PIL.Image
sqlite3.connect("output/a.db").executescript("create table t(x); insert into t values ('in-db')")
json.dump({"cells": [{"source": ["in-cell"]}]}, open("output/b.ipynb", "w"))
PIL.Image.new("RGB", (2000, 100)).save("output/c.png")
open("output/d.png", "w").write("no picture")
open("output/e.db", "w").write("no database")
for name in "fgh": open(f"output/{name}.txt", "w").write("long " * 200_000)
open("output/z.txt", "w").write("the-last")
"""
    judge = ScriptedJudge({"passed": [True, True]}, {"passed": [True]})
    assert play(judged(judge), [ToolCall("execute_python", {"code": code})])[1] == 1
    text, (_, *pictures) = judge.questions
    assert all(word in text for word in ("in-db", "in-cell", "cannot be read", "the-last"))
    assert len(text) < 302_000
    assert [picture["image_url"]["url"][:14] for picture in pictures] == ["data:image/png"]


def test_missing_libraries_are_refused_at_once(judged, monkeypatch):
    monkeypatch.setattr(JobBenchTasks, "modules", ("json", "no_such_module"))
    with pytest.raises(UsageError, match=r"needs no_such_module in.*\[office\]"):
        judged(ScriptedJudge())


def test_the_other_name_for_the_list_is_read(tmp_path):
    text = json.dumps({"evaluation_rubrics": RUBRICS}, indent=1)
    (write_jobbench(tmp_path / "t") / "RUBRICS.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert [item.weight for item in open_source(tmp_path).load("t").rubric.items] == [3, 1]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{", "not valid JSON"),
        ("[]", "expected a JSON object"),
        ('{"rubrics": []}', "rubrics"),
        ('{"rubrics": [{"rubric": "a", "weight": NaN}]}', "rubrics.0.weight"),
        ('{"rubrics": [{"rubric": "a", "weight": -1}]}', "rubrics.0.weight"),
        ('{"rubrics": [{"rubric": "a", "weight": 0}]}', "weight of 0"),
    ],
)
def test_a_broken_rubric_is_named_with_its_fault(tmp_path, text, complaint):
    (write_jobbench(tmp_path / "t") / "RUBRICS.json").write_text(text)
    with pytest.raises(BrokenTask, match=f"RUBRICS.json.*{complaint}"):
        open_source(tmp_path).load("t")
