"""Where a failure arose, when a run gives up, and when it gives no score."""

import json
import subprocess
import sys
from functools import partial

import pytest

from harness_gym.envs import HarnessEnv, Outage
from harness_gym.envs.sandbox import SandboxError
from harness_gym.evaluation import evaluate
from harness_gym.rollouts import CollectionError, read_records, run_episode
from support.model_server import ModelServer
from support.playing import BASE
from support.scripted_models import adder
from support.tally import Tally, TallyWorld


def faulty(method, error=Outage, tasks=lambda number: True, count=8):
    def explode(*_):
        raise error("kaput")

    class World(TallyWorld):
        pass

    setattr(World, method, lambda self, *arguments: explode())

    class Family(Tally):
        info_defaults = {"total": 0}  # noqa: RUF012

        def open(self, task_id, seed):
            return (World if tasks(int(task_id[1:])) else TallyWorld)(task_id)

    return partial(HarnessEnv, Family, count=count)


@pytest.mark.parametrize(
    ("method", "error", "origin"),
    [
        ("__init__", KeyError, "world"),
        ("call", ConnectionError, "world"),
        ("info", KeyError, "world"),
        ("call", SandboxError, "sandbox"),
        ("score", Outage, "checker"),
    ],
)
def test_a_record_says_where_it_failed_and_keeps_the_traceback(method, error, origin):
    record = run_episode(faulty(method, error)(), adder, harness=BASE)
    assert (record.score, record.error_origin) == (None, origin)
    assert "in explode" in record.traceback and "kaput" in record.error


def test_the_policy_s_failures_and_our_own_are_told_apart(monkeypatch):
    def gone(observation):
        raise ConnectionError("refused")

    assert run_episode(HarnessEnv(Tally), gone).error_origin == "policy"
    summarizing = HarnessEnv(Tally, summarizer=gone)
    record = run_episode(summarizing, lambda seen: adder(seen, 1), harness="S0T0O0C1W0")
    assert record.error_origin == "policy"
    monkeypatch.setattr("harness_space.dialogue.add_format_errors", lambda *_: 1 / 0)
    record = run_episode(HarnessEnv(Tally), adder, harness=BASE)
    assert (record.score, record.end_reason) == (0, "crashed")
    assert record.detail.startswith("harness-gym failed: ZeroDivisionError")


@pytest.mark.parametrize("from_step", [0, 1, 2])
def test_a_world_whose_info_raises_is_unscored_only_before_the_policy_acts(from_step):
    class World(TallyWorld):
        def info(self):
            if len(replies) <= 2 - from_step:
                raise KeyError("kaput")
            return {}

    class Family(Tally):
        info_defaults = {"total": 0}  # noqa: RUF012

        def open(self, task_id, seed):
            return World(task_id)

    env, replies = HarnessEnv(Family), ["Done.", "<think>Hm.</think>"]
    _, info = env.reset(options={"harness": BASE})
    while not info["end_reason"]:
        _, reward, terminated, truncated, info = env.step(replies.pop())
    assert (reward, terminated, truncated, info["total"]) == (0, from_step > 0, from_step == 0, 0)
    assert "kaput" in (info["error"] or env.episode.score.detail)


def test_a_grader_that_is_always_down_stops_an_evaluation_early_and_shows_where(tmp_path):
    where = r"Outage: kaput \(in the task's checker, at .*test_failures.py:\d+, in explode\)"
    with pytest.raises(CollectionError, match=where):
        evaluate(faulty("score"), adder, out=tmp_path, concurrency=2)
    assert len(list(read_records(tmp_path))) < 50


def test_a_few_broken_tasks_stop_no_run_and_no_rerun(tmp_path):
    env = faulty("score", tasks=lambda number: number % 5 == 0, count=20)
    for _ in range(2):
        summary = evaluate(env, lambda _: "Done.", out=tmp_path, concurrency=2)
        assert (summary["score"], summary["error_origins"]) == (0, {"checker": 4 * 18})


def test_no_overall_score_is_given_when_too_much_is_unscored(tmp_path):
    env = faulty("score", tasks=lambda number: number >= 10, count=30)
    summary = evaluate(env, adder, out=tmp_path, harnesses=BASE)
    assert (summary["score"], summary["score_low"], summary["unscored"]) == (None, None, 20)
    assert "20 of 30 episodes are unscored" in summary["score_withheld"]
    assert summary["score_withheld"] in (tmp_path / "report.html").read_text()


MODULE = """
import harness_gym
from harness_gym.envs.crm import CRM

class Mine(CRM):
    def open(self, task_id, seed):
        return super().open(task_id, seed) if task_id.startswith("create") else {}[task_id]

harness_gym.register_family("Mine", Mine)
"""


def test_the_command_says_why_there_is_no_score_and_verbose_shows_the_tracebacks(tmp_path):
    (tmp_path / "mine.py").write_text(MODULE)

    def run(*flags):
        command = [sys.executable, "-m", "harness_gym", "eval", "--out", "run", "--harnesses", BASE]
        command += ["--env", "mine:HarnessScaled-Mine-v0", "--model", server.model]
        command += ["--base-url", server.url, *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    with ModelServer(lambda request: "Done.") as server:
        quiet, verbose = run(), run("--verbose", "--json")
    assert (quiet.returncode, verbose.returncode, json.loads(verbose.stdout)["score"]) == (
        1,
        1,
        None,
    )
    assert "Score:" not in quiet.stdout and "30 of 40 episodes are unscored" in quiet.stdout
    assert "30 in the task's world" in quiet.stdout
    assert "Traceback" not in quiet.stderr and 'mine.py", line 7, in open' in verbose.stderr
