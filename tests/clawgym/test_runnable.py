"""A checker that can run on no workspace is our failure, and a policy cannot make it so."""

import venv

import pytest

from harness_gym.envs.sandbox import WORKSPACE
from support.playing import BASE, bash, play
from support.tasks import CHECK_ANSWER, write_task

RUN_WORK = f"bash {WORKSPACE}/work.sh"


def error_after(env, command="echo 42 > answer.txt"):
    env.reset(options={"harness": BASE})
    result = env.step(env.unwrapped.action_for("execute_bash", command=command))
    _, reward, terminated, truncated, info = result if result[3] else env.step("Done.")
    assert (reward, terminated, truncated) == (0, False, True)
    return info["error"]


@pytest.mark.parametrize(
    ("task", "named"),
    [
        ({"checker": f"import os, not_installed\n{CHECK_ANSWER}"}, "needs not_installed"),
        ({"checker": "def check():\n    from not_installed.part import x"}, "needs not_installed"),
        ({"script": "python3 -m not_installed >/dev/null && echo 1 || echo 0"}, "not_installed"),
        ({"script": "not_installed answer.txt"}, "not_installed: command not found"),
        ({"checker": "print 'old'"}, "SyntaxError"),
    ],
)
def test_a_checker_that_cannot_run_leaves_episodes_unscored(make, tmp_path, task, named):
    assert named in error_after(make(tasks=write_task(tmp_path / "task", **task)))


def test_a_python_without_pytest_cannot_grade_with_it(make, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    checker = "import subprocess, sys\nsubprocess.run([sys.executable, '-m', 'pytest'])"
    task = write_task(tmp_path / "task", checker=checker, user_query="Make pytest pass.")
    assert "needs pytest" in error_after(make(tasks=task, python=tmp_path / "bare/bin/python"))


def test_an_import_that_the_checker_can_do_without_is_only_noted(make, tmp_path):
    checker = f"try:\n    import not_installed\nexcept ImportError:\n    pass\n{CHECK_ANSWER}"
    env = make(tasks=write_task(tmp_path / "task", checker=checker))
    assert play(env, [bash("echo 42 > answer.txt")])[1] == 1
    assert play(env, [])[1] == 0
    assert "without not_installed" in env.unwrapped.episode.score.detail


def test_a_module_that_the_policy_must_write_is_not_missing(make, tmp_path):
    checker = "import sys; sys.path.append(sys.argv[1]); import solver; print('{\"a\": 1}')"
    task = write_task(tmp_path / "task", checker=checker, user_query="Write a module, solver.")
    env = make(tasks=task)
    assert [play(env, calls)[1] for calls in ([], [bash("touch solver.py")])] == [0, 1]


@pytest.mark.parametrize(
    "work", ["python3 -c 'import not_installed'", "not_installed", "python3 -m not_installed"]
)
def test_work_that_fails_in_the_same_words_scores_0(make, tmp_path, work):
    env = make(tasks=write_task(tmp_path / "task", script=RUN_WORK))
    assert play(env, [bash(f'echo "{work}" > work.sh')])[1] == 0
    assert "not_installed" in env.unwrapped.episode.score.detail
