"""A rerun never passes off scores from before an edit. Every policy here is a script."""

import importlib
import json
import runpy
import shutil
import sys
from functools import partial

import gymnasium as gym
import pytest

from harness_gym.cli.commands.rollout import Rollouts
from harness_gym.envs.core.family import Runtime
from harness_gym.envs.harbor import Harbor
from harness_gym.evaluation import Evaluation, evaluate
from harness_gym.evaluation.ladder import Ladder
from harness_gym.rollouts import Job, collect, read_records
from harness_gym.rollouts.code_digest import code_digest
from harness_gym.rollouts.settings import RunSettings
from harness_gym.runs.folder import StoredRun
from harness_space import UsageError
from support.cli import harness_gym
from support.model_server import ModelServer
from support.tasks import write_task

ENV, BASE = "HarnessScaled-Shop-v0", "S0T0O0C0W0"
FILES = {
    "shop_rates.py": "RATE = 2\n\ndef doubled(n):\n    return n * RATE\n",
    "shop_late/__init__.py": "",
    "shop_late/words.py": "def tidy(text):\n    return text.strip()\n",
    "shop_tasks.jsonl": '{"id": "a", "prompt": "Twice 2?", "n": 2}\n',
    "shop_bonus.txt": "0",
    "shop_agent.py": "class Agent:\n    def __init__(self, says):\n        self.says = says\n"
    "    def __call__(self, observation):\n        return self.says\n",
    "shop.py": """
import time, uuid
from pathlib import Path
from harness_gym import register_tasks
from shop_rates import doubled

STARTED, SEEN = time.time(), []
BONUS = int(Path("shop_bonus.txt").read_text())
OFFSETS = {"a": 0}

def scorer(slack, token):
    def score(task, state, answer):
        from shop_late.words import tidy
        SEEN.append((STARTED, token))
        return abs(int(tidy(answer)) - doubled(task["n"]) - BONUS - OFFSETS["a"]) <= slack
    return score

register_tasks("Shop", "shop_tasks.jsonl", score=scorer(0.25, uuid.uuid4().hex))
""",
}
DRIVER = """
from harness_gym.evaluation import evaluate
from shop_agent import Agent
if __name__ == "__main__":
    summary = evaluate("HarnessScaled-Shop-v0", Agent("4"), out="out", harnesses="base", runs=1)
"""
TABLES = """
RULES, LIMITS = [], {}
def rule(function):
    RULES.append(function)
@rule
def exact():
    return 111
for key in range(222):
    LIMITS[key] = 333
LIMITS.update(last=444)
unused = 555
def policy(observation):
    return RULES, LIMITS
"""
EDITS = [
    ("shop_rates.py", "RATE = 2", "RATE = 3", "shop_rates.py"),
    ("shop_rates.py", "n * RATE", "n + RATE", "shop_rates.py"),
    ("shop_late/words.py", "strip()", "lstrip()", "shop_late/words.py"),
    ("shop.py", "<= slack", "> slack", "shop.py, the score"),
    ("shop.py", "0.25", "0.75", "shop.py"),
    ("shop.py", '{"a": 0}', '{"a": 1}', "shop.py"),
    ("shop_bonus.txt", "0", "1", "shop_bonus.txt"),
    ("shop_agent.py", "return self.says", "return '5'", "shop_agent.py, the policy"),
    ("shop_tasks.jsonl", '"n": 2', '"n": 3', "the task a"),
]


class Project:
    def __init__(self, folder):
        self.folder = folder
        for name, text in FILES.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def forget(self):
        for name in [name for name in sys.modules if name.startswith("shop")]:
            del sys.modules[name]
        for name in [name for name in gym.registry if "-Shop-" in name]:
            del gym.registry[name]
        importlib.invalidate_caches()

    def study(self, kind=Evaluation, **options):
        self.forget()
        policy = importlib.import_module("shop_agent").Agent("4")
        options = {"out": "out"} | ({"harnesses": BASE} if kind is Evaluation else {}) | options
        return kind(env=f"shop:{ENV}", policy=policy, **options)

    def run(self, kind=Evaluation, **options):
        return self.study(kind, **options).execute()

    def script(self):
        self.forget()
        return runpy.run_path("shop.py", run_name="__main__")["summary"]

    def stored(self):
        return {path: path.read_bytes() for path in (self.folder / "out").glob("*.json*")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield (made := Project(tmp_path))
    made.forget()


@pytest.mark.parametrize(("name", "old", "new", "named"), EDITS)
def test_an_edit_is_refused_by_name_and_nothing_is_touched(project, name, old, new, named):
    project.run()
    before = project.stored()
    project.edit(name, old, new)
    with pytest.raises(UsageError, match=f"change to {named}.*new folder.*--fresh") as refusal:
        project.run()
    assert "\n" not in str(refusal.value)
    assert project.stored() == before


def test_an_unchanged_program_resumes_whatever_its_state(project):
    study = project.study()
    first = study.execute().to_dict()
    assert study.execute().to_dict() == first
    assert len(sys.modules["shop"].SEEN) == 1
    project.edit("shop_rates.py", "RATE = 2", "# A comment.\nRATE  =  2")
    project.edit("shop_tasks.jsonl", "}\n", '}\n{"id": "b", "prompt": "Twice 3?", "n": 3}\n')
    assert project.run().to_dict()["score"] == 0.5
    assert len(sys.modules["shop"].SEEN) == 1


def test_an_edit_counts_only_once_it_is_loaded(project):
    study = project.study()
    study.execute()
    project.edit(*EDITS[0][:3])
    study.model_copy(update={"fresh": True}).execute()
    with pytest.raises(UsageError, match=r"shop_rates\.py"):
        project.run()


@pytest.mark.parametrize("edit", [*EDITS[3:6], ("shop.py", 'Agent("4")', 'Agent("5")')])
def test_a_script_may_change_how_it_starts_the_run_and_no_more(project, edit):
    (project.folder / "shop.py").write_text(FILES["shop.py"] + DRIVER)
    project.script()
    project.edit("shop.py", "runs=1)", "runs=2, concurrency=3)\n    print(summary['score'])")
    assert project.script()["episodes"] == 2
    project.edit(*edit[:3])
    with pytest.raises(UsageError, match=r"change to shop\.py"):
        project.script()


@pytest.mark.parametrize("edited", ["111", "222", "333", "444"])
def test_a_script_is_followed_through_tables_and_decorators(tmp_path, edited):
    def digests(text):
        (script := tmp_path / "script.py").write_text(text)
        policy = runpy.run_path(str(script), run_name="__main__")["policy"]
        return RunSettings("", {}, policy, None).sources.digests

    assert digests(TABLES) == digests(TABLES.replace("555", "0"))
    assert digests(TABLES) != digests(TABLES.replace(edited, "0"))


def test_a_notebook_has_its_helpers_and_constants_checked(tmp_path):
    cells = {"__name__": "__main__"}
    exec("SAID = 'Done.'\nN = 0\ndef say(): return SAID", cells)
    exec("def policy(_):\n    global N\n    N += 1\n    return say()", cells)
    run = partial(evaluate, "HarnessScaled-CRM-v0", out=tmp_path, limit=1, harnesses=BASE)
    assert run(cells["policy"]) == run(cells["policy"])
    cells["SAID"] = "No."
    with pytest.raises(UsageError, match="the policy"):
        run(cells["policy"])


def test_a_fresh_start_plays_anew_and_deletes_nothing(project):
    assert project.run().to_dict()["score"] == 1
    before = project.stored()
    (project.folder / "out/mine.txt").write_text("kept")
    project.edit(*EDITS[0][:3])
    assert project.run(fresh=True).to_dict()["score"] == 0
    assert (project.folder / "out/mine.txt").read_text() == "kept"
    assert all((p.parent / "earlier-1" / p.name).read_bytes() == was for p, was in before.items())
    assert project.run().mixed == []
    with pytest.raises(UsageError, match="line 1"):
        project.run(Rollouts, out="shop_tasks.jsonl", fresh=True)
    assert (project.folder / "shop_tasks.jsonl").read_text() == FILES["shop_tasks.jsonl"]


@pytest.mark.parametrize(
    ("kind", "out"), [(Evaluation, "out"), (Ladder, "out"), (Rollouts, "out.jsonl")]
)
def test_kept_scores_stay_marked_and_a_further_edit_is_refused(project, kind, out):
    run = partial(project.run, kind, out=out)
    run()
    project.edit(*EDITS[1][:3])
    project.edit(*EDITS[-1][:3])
    for result in (run(keep_scores=True), run()):
        assert result.to_dict()["mixed"] == ["shop_rates.py", "the task a"]
        assert result.text().count("This result is mixed") == 1
    if kind is Evaluation:
        assert "is mixed" in "".join(StoredRun.at(out).report().notes)
    project.edit(*EDITS[2][:3])
    with pytest.raises(UsageError, match=r"change to shop_late/words\.py\. "):
        run()
    assert "mixed" not in run(fresh=True).text()


def test_a_run_of_an_earlier_release_resumes_and_says_so(project):
    study = project.study()
    study.execute()
    file = project.folder / "out/episodes.jsonl"
    record = json.loads(file.read_text()) | {"scored_by": "0.3.0"}
    del record["task_digest"], record["settings"]["sources"]
    project.edit("shop.py", "uuid.uuid4().hex", "None")
    project.forget()
    importlib.import_module("shop")
    parts = gym.spec(ENV).kwargs["family"].parts
    record["settings"]["code"] = {"score": code_digest(parts["score"])}
    file.write_text(json.dumps(record) + "\n")
    assert "since 0.3.0" in project.run().text()
    assert not sys.modules["shop"].SEEN
    project.edit(*EDITS[3][:3])
    with pytest.raises(UsageError, match="change to the score"):
        project.run()


@pytest.mark.parametrize("name", ["reward/reward.sh", "reward/check.py", "input_files/a.txt"])
def test_an_edited_checker_is_refused_and_a_copied_one_is_not(tmp_path, name):
    tasks, jobs = tmp_path / "tasks", [Job("one", BASE, 0)]
    run = partial(collect, "HarnessScaled-ClawGym-v0", lambda _: "Done.", jobs)
    run = partial(run, env_kwargs={"tasks": tasks}, out=tmp_path / "episodes.jsonl")
    write_task(tasks / "one", inputs={"a.txt": "1"})
    first = list(run())
    shutil.rmtree(tasks)
    write_task(tasks / "one", inputs={"a.txt": "1"})
    assert list(run()) == first
    with (tasks / "one" / name).open("a") as file:
        file.write("\n# More.\n")
    with pytest.raises(UsageError, match="change to the task one"):
        list(run())


def test_a_harbor_task_is_defined_by_its_tests_too(tmp_path):
    for name in ("task.toml", "instruction.md", "tests/test.sh", "environment/Dockerfile"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("# One.\n")
    define = partial(Harbor(tmp_path, Runtime("none")).task_definition, tmp_path.name)
    before = define()
    (tmp_path / "tests/test.sh").write_text("# Two.\n")
    assert define() != before


def test_an_mcp_servers_script_is_covered(project):
    class StdioServerParameters:
        command, args, cwd = "python", ("shop_late/words.py", "shop_bonus.txt"), None

    sources = RunSettings("", {"server": StdioServerParameters()}, None, None).sources
    assert list(sources.digests["files"]) == ["words.py"]


@pytest.mark.parametrize(
    ("kind", "size"),
    [(Evaluation, "runs"), (Evaluation, "budget"), (Ladder, "runs"), (Rollouts, "runs")],
)
def test_an_absurd_size_is_refused_before_its_jobs_are_listed(project, kind, size):
    with pytest.raises(UsageError, match="at most 10,000,000"):
        project.study(kind, **{size: 10**9}).make_plan()


@pytest.mark.heavy
def test_a_gate_never_passes_on_a_broken_helpers_old_scores(project):
    with ModelServer(lambda request: "4") as server:
        words = ["eval", "--env", f"shop:{ENV}", "--harnesses", BASE, "--out", "out"]
        words += ["--model", server.model, "--base-url", server.url, "--min-score", "0.9"]
        assert [harness_gym(*words).returncode for _ in range(2)] == [0, 0]
        project.edit("shop_rates.py", "RATE = 2", "RATE = 30")
        refused = harness_gym(*words)
        assert refused.returncode and "change to shop_rates.py" in refused.stderr
        assert "gate failed" in harness_gym(*words, "--fresh").stderr
    assert [record.score for record in read_records("out")] == [0]
