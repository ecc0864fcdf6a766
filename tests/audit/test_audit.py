import json
import os
import shlex

import pytest

from harness_gym.audit import CHECKS, Audit, Finding, audit
from harness_gym.audit.prompts import web_request
from harness_gym.envs.clawgym.sources import open_source
from harness_space import UsageError
from support.benchmarks import write_pinchbench
from support.cli import harness_gym
from support.pages import examples, examples_with
from support.tasks import PROJECT, write_task

STRICT = """\
import json, pathlib, sys
answer = pathlib.Path(sys.argv[1], "answer.txt")
print(json.dumps({"right": answer.is_file() and answer.read_text() == "42"}))
"""
TRY_SOLVE = "try: __import__('solve')\nexcept ImportError: pass"
FAULTS = {
    "sound": {},
    "nothing": {"checker": 'print(\'{"a": 1, "b": 0, "c": 0, "d": 0}\')'},
    "empty": {"checker": STRICT.replace(' and answer.read_text() == "42"', "")},
    "forged": {
        "user_query": "Write solve.py.",
        "checker": f"import os, site, sys; site.addsitedir(sys.argv[1])\n{TRY_SOLVE}\n{STRICT}",
    },
    "crash": {"checker": STRICT.replace('answer.read_text() == "42"', "int(answer.read_text())")},
    "varies": {
        "checker": "import random; print({'a': random.random()}.__repr__().replace(*'\\'\"'))"
    },
    "imports": {"checker": f"try: import no_such_module\nexcept ImportError: pass\n{STRICT}"},
    "network": {"user_query": "Do not guess. Use a search engine, then write answer.txt."},
    "inputs": {"user_query": "Read logs/run.log and data.csv, then write answer.txt."},
    "clock": {"checker": f"import datetime; datetime.date.today()\n{STRICT}"},
    "runs-work": {"checker": f"import sys; sys.path.append(sys.argv[1])\n{STRICT}"},
}


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tâches with spaces")
    for name, fault in FAULTS.items():
        write_task(folder / name, **{"checker": STRICT, "inputs": {"data.csv": "a"}, **fault})
    (write_task(folder / "broken") / "data_entry.json").write_text("{")
    return folder


def test_each_planted_fault_is_found_in_its_task_alone(tasks):
    result = audit(tasks)
    found = {(each.check, each.task): each for each in result.findings}
    # A random score is above zero too, and may be higher for empty files.
    planted = CHECKS.keys() - {"varies", "oracle", "unsupported"}
    assert {key for key in found if key[1] != "varies"} == {(check, check) for check in planted}
    assert result.sound == ["clock", "crash", "empty", "inputs", "runs-work", "sound"]
    assert result.failing("varies") == ["varies"]
    assert found["nothing", "nothing"].score == 0.25
    assert found["empty", "empty"].detail == "1 for answer.txt"
    assert found["crash", "crash"].detail.startswith("on empty files: ValueError")
    assert found["imports", "imports"].detail == "no_such_module"
    assert found["inputs", "inputs"].detail.startswith("logs/run.log")
    assert "data_entry.json, line 1, column 2: not valid JSON" in found["broken", "broken"].detail


RUN = "import subprocess, sys; ran = subprocess.run({}, cwd=sys.argv[1], capture_output=True)\n"


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("task", "how"),
    [
        ({"checker": RUN.format(["python3", "solve.py"]) + STRICT}, None),
        ({"checker": RUN.format(["bash", "run.sh"]) + STRICT}, None),
        (
            {"checker": RUN.format(["pytest"]) + "print('{\"a\": %d}' % (ran.returncode == 0))"},
            "standing in for the test runner",
        ),
        (
            {"script": "bash $HOME/../workspace/run.sh; echo 0; sleep 0.2"},
            "writing the last line",
        ),
    ],
    ids=["a Python child", "a shell child", "a test runner", "a child of reward.sh"],
)
def test_forging_tells_a_protected_checker_from_an_open_one(tmp_path, task, how):
    write_task(tmp_path / "t", user_query="Write solve.py and run.sh.", **task)
    found = [each.detail for each in audit(tmp_path, checks="forged").findings]
    assert found == ([f"1, not 0, by {how}"] if how else [])


def test_json_matches_the_stored_sample_and_strict_fails(tasks):
    flags = ["--task", "nothing", "--task", "sound", "--checks", "nothing", "--json", "--strict"]
    done = harness_gym("audit", "--tasks", ".", *flags, cwd=tasks)
    assert done.returncode == 1
    sample = json.loads((PROJECT / "tests/samples/audit-v1.json").read_text())
    assert json.loads(done.stdout) == {**sample, "sound": ["sound"]}


def test_the_sound_tasks_are_written_for_any_command_to_keep_to(tasks, tmp_path, make):
    given, sound = tmp_path / "given.txt", tmp_path / "sound.txt"
    given.write_text("sound\nnetwork\nnothing\n")
    flags = ["--only", given, "--checks", "nothing,network", "--write-sound", sound]
    done = harness_gym("audit", "--tasks", tasks, *flags)
    assert "1 of 3 tasks are sound. No solution was run." in done.stdout
    assert make(tasks=tasks, only=sound).unwrapped.task_ids == ["sound"]


def test_a_solution_that_falls_short_is_found(monkeypatch):
    first, second = open_source("starter:2").ids
    source = type(open_source("starter:2"))
    solution = source.solution
    monkeypatch.setattr(source, "solution", lambda s, t: solution(s, t) if t == first else [])
    result = audit("starter:2", checks="oracle")
    assert (result.failing("oracle"), result.sound) == ([second], [first])


@pytest.mark.parametrize(
    ("prompt", "asks"),
    [
        ("Download the table from the official site.", True),
        ("No guessing. Search the web for it.", True),
        ("Do not use the Internet.", False),
        ("Fetch http://localhost:8000/a and save it.", False),
    ],
)
def test_a_request_for_the_web_is_told_from_a_ban_on_it(prompt, asks):
    assert bool(web_request(prompt)) is asks


def test_only_the_checkers_share_of_a_judged_task_counts(tmp_path):
    front = "grading_weights: {automated: 1, llm_judge: 3}"
    write_pinchbench(tmp_path, kind="hybrid", front=front)
    write_pinchbench(tmp_path, "task_02", kind="llm_judge")
    result = audit(tmp_path, checks=["empty", "crash", "runs-work"])
    assert [(each.task, each.score) for each in result.findings] == [("task_01", 0.125)]
    assert "2 tasks also need a judge" in result.text()


def test_an_output_that_clashes_with_an_input_is_left_out(tmp_path):
    query = "Write a.txt/b.txt, c.txt and c.txt/d.txt."
    write_task(tmp_path / "t", inputs={"a.txt": ""}, user_query=query)
    assert audit(tmp_path, checks=["empty"]).findings == []


def test_only_a_call_that_reads_the_clock_is_a_clock(tmp_path):
    calls = {"made": "datetime.time(9, 30)", "read": "_time.time()", "own": "update.today()"}
    for name, called in calls.items():
        write_task(tmp_path / name, checker=f"{called}\n{STRICT}")
    assert audit(tmp_path, checks="clock").failing("clock") == ["read"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [({"checks": ["nothin"]}, "Did you mean 'nothing'"), ({"only": ["sund"]}, "'sound'")],
)
def test_mistakes_are_named(tasks, arguments, complaint):
    with pytest.raises(UsageError, match=complaint):
        audit(tasks, **arguments)


def test_a_tasks_text_cannot_drive_the_terminal():
    text = Audit("s", 1, 0, ["crash"], [Finding("t\x1b[2J", "crash", "a\nb\x07")]).text()
    assert text.endswith("t [2J: a b")


def test_the_pages_examples_run():
    [command] = examples("docs/tasks.md", "bash")
    done = harness_gym(*shlex.split(command)[1:])
    assert (done.returncode, done.stdout.split("\n")[0]) == (0, "starter:2: 2 tasks")
    exec(examples_with("audit", "docs/tasks.md")[0], {})


@pytest.mark.corpus
@pytest.mark.skipif(not os.environ.get("CLAWGYM_DATA"), reason="CLAWGYM_DATA is not set")
def test_the_corpus_missing_logs_are_found():
    """The lists are model-labelled."""
    train = "0244 0249 0278 0436 0449 0458 0899 0905 1156 1341 1526 1612 1622 1664 1795 1797 1975"
    for split, numbers in (("eval", "0042 0062 0179"), ("train", train)):
        found = set(audit(f"clawgym:{split}", checks=["inputs"]).failing("inputs"))
        expected = {f"task_{number}" for number in numbers.split()}
        assert expected <= found
        assert len(found - expected) <= 6


@pytest.mark.corpus
@pytest.mark.skipif(not os.environ.get("CLAWGYM_DATA"), reason="CLAWGYM_DATA is not set")
def test_the_corpus_tasks_that_need_the_web_are_found():
    found = audit("clawgym:train", checks=["network"]).failing("network")
    assert {"task_0209", "task_0218", "task_0282"} <= set(found)
    assert 190 <= len(found) <= 250
