"""Who went wrong decides what happens: the policy, its work, our side, or the user."""

import os
import shutil
import subprocess
import sys

import gymnasium as gym
import pytest

from harness_gym.envs.sandbox import WORKSPACE
from harness_gym.rollouts import run_episode
from harness_space import UsageError
from support.chat import assert_valid_prompt, call, last_result
from support.playing import BASE, bash, play
from support.tasks import write_task

SOLVE = bash("echo 42 > answer.txt")


@pytest.fixture
def tasks(tmp_path):
    write_task(tmp_path / "tasks/good")
    return tmp_path / "tasks"


def with_arguments(text):
    action = call("execute_bash", {})
    action["tool_calls"][0]["function"]["arguments"] = text
    return action


@pytest.mark.parametrize(
    ("action", "says"),
    [
        (with_arguments('{"command": "ls'), "not valid JSON"),
        (call("teleport", {}), "no such tool"),
        (call("execute_bash", {}), "command must be given"),
        (call("execute_bash", {"command": 7}), "must be of type string"),
        (call("execute_bash", {"command": "ls", "speed": 2}), "not one that this tool takes"),
        (call("file_editor", {"command": "create", "path": "a"}), "file_text must be given"),
        (call("execute_bash", {"command": "false"}), "exit code 1"),
        (call("execute_bash", {"command": "sleep 30"}), "timed out"),
        (call("execute_bash", {"command": "yes | head -c 9M"}), "printed more than"),
    ],
)
def test_the_policys_mistake_is_an_ordinary_result(make, tasks, action, says):
    seconds = 0.3 if says == "timed out" else 60
    env = make(tasks=tasks, limits={"command_seconds": seconds, "flood_bytes": 2**20})
    env.reset(options={"harness": BASE})
    observation, reward, terminated, truncated, info = env.step(action)
    assert says in last_result(observation)
    assert (reward, terminated, truncated, info["error"]) == (0, False, False, "")
    env.step(call("file_editor", {"command": "create", "path": "answer.txt", "file_text": "42\n"}))
    assert env.step("Done.")[1:3] == (1, True)


@pytest.mark.parametrize(
    ("wreck", "score"),
    [
        ("kill -9 $$", 1),
        ("kill -9 0", 1),
        ("chmod 0 . ..; exit", 1),
        ("chmod -R 0 $PWD/*", 0.5),
        ("rm -rf $PWD; exit", 0),
        (f"rm -rf {WORKSPACE}; ln -s /usr {WORKSPACE}; exit", 0),
        (f"cd ..; rm -rf *; touch {WORKSPACE} home tmp notes; exit", 0),
        ("mkfifo reward; mkdir -p .openclaw_reward_payload.json/a ../notes/summary.md", 1),
        ("ln -s reward reward; ln -s /usr ../notes; chmod 500 .", 1),
    ],
)
def test_a_wrecked_shell_or_workspace_is_scored_as_it_stands(make, backend, tmp_path, wreck, score):
    tolerant = f"""test -f {WORKSPACE}/answer.txt || {{ echo 0; exit; }}
        grep -q 42 {WORKSPACE}/answer.txt && echo 1 || echo 0.5"""
    env = make(tasks=write_task(tmp_path / "task", script=tolerant), sandbox=backend)
    calls = [SOLVE, bash(wreck), *[bash("true")] * 5, bash("cat /root/.openclaw/notes/summary.md")]
    seen, reward = play(env, calls, harness="S0T0O0C2W0")
    assert (reward, seen[-1][1]["end_reason"]) == (score, "answer")
    assert last_result(seen[-1][0]) == "My summarize at turn 6."


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo 1; echo 'cannot parse' >&2; exit 3", "exit code 3: cannot parse"),
        ("echo 1; sleep 30", "timed out"),
        ("echo 1; echo all done", "not a number"),
        ("echo nan", "not a number"),
        ("true", "not a number"),
    ],
)
def test_a_checker_that_fails_scores_0_with_the_reason(make, tmp_path, script, reason):
    seconds = 0.3 if reason == "timed out" else 60
    env = make(tasks=write_task(tmp_path / "t", script=script), limits={"checker_seconds": seconds})
    record = run_episode(env, lambda _: "Done.", harness=BASE)
    assert (record.score, record.error, record.end_reason) == (0, "", "answer")
    assert reason in record.detail


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (
            lambda task: (task / "data_entry.json").write_text("{"),
            "data_entry.json, line 1, column 2: not valid",
        ),
        (lambda task: (task / "data_entry.json").unlink(), "data_entry.json cannot be read"),
        (lambda task: (task / "reward/reward.sh").unlink(), "reward.sh is missing"),
        (lambda task: (task / "reward/check.py").unlink(), "check.py is missing"),
        (lambda task: shutil.rmtree(task / "input_files"), "input_files is missing"),
        (lambda task: os.mkfifo(task / "input_files/pipe"), "neither a file nor a folder"),
    ],
)
def test_a_broken_task_goes_unscored_and_the_others_go_on(make, tasks, spoil, cause):
    spoil(write_task(tasks / "broken", inputs={"a.txt": "a"}))
    env = make(tasks=tasks)
    observation, info = env.reset(options={"task": "broken"})
    assert_valid_prompt(observation)
    assert cause in info["error"]
    _, reward, terminated, truncated, info = env.step("Done.")
    assert (reward, terminated, truncated, info["end_reason"]) == (0.0, False, True, "error")
    assert play(env, [SOLVE], task="good")[1] == 1


@pytest.mark.parametrize("action", [call("execute_bash", {"command": "true"}), "Done."])
def test_a_sandbox_that_cannot_start_leaves_the_episode_unscored(make, tasks, monkeypatch, action):
    env = make(tasks=tasks)
    env.reset(options={"harness": BASE})
    backend = env.unwrapped.family.sandboxes.setting.backend
    with monkeypatch.context() as patch:
        patch.setattr(backend, "confine", lambda plan, _: {**plan, "argv": ["/no/such/program"]})
        _, reward, terminated, truncated, info = env.step(action)
    assert (reward, terminated, truncated) == (0.0, False, True)
    assert "the sandbox did not start" in info["error"]
    assert play(env, [SOLVE])[1] == 1


def test_a_model_server_that_is_gone_leaves_the_episode_unscored(make, tasks):
    def policy(observation):
        raise ConnectionError("refused")

    record = run_episode(make(tasks=tasks), policy)
    assert (record.score, record.reward, record.end_reason) == (None, None, "error")
    assert "refused" in record.error


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"tasks": "no/such/folder"}, "'no/such/folder' is no folder or file"),
        ({"tasks": "clawgym:test"}, "'clawgym:train' or 'clawgym:eval'"),
        ({"harnesses": "S0T3O0C0W0"}, "T0/T1/T2"),
        ({"harnesses": []}, "empty"),
        ({"k": 19}, "18"),
        ({"max_turns": 0}, "max_turns must be"),
        ({"sandbox": "bublewrap"}, "Did you mean 'bubblewrap'"),
        ({"python": "/no/python"}, "/no/python"),
        ({"limits": {"proceses": 3}}, "Did you mean 'processes'"),
        ({"limits": {"command_seconds": -1}}, "positive"),
    ],
)
def test_a_wrong_argument_raises_at_make(make, arguments, says):
    with pytest.raises(UsageError, match=says):
        make(**arguments)


@pytest.mark.parametrize(
    ("options", "says"),
    [({"task": "goood"}, "Did you mean 'good'"), ({"harness": "S9"}, BASE), ({"tsak": 1}, "tsak")],
)
def test_a_wrong_option_raises_at_reset(make, tasks, options, says):
    with pytest.raises(UsageError, match=says):
        make(tasks=tasks).reset(options=options)


def test_an_episode_is_never_scored_twice(make, tasks):
    env = make(tasks=tasks)
    play(env, [SOLVE])
    for again in (lambda: env.step("Done."), env.unwrapped.finish):
        with pytest.raises(gym.error.ResetNeeded):
            again()


def test_the_turn_limit_and_finish_are_scored_endings(make, tasks):
    env = make(tasks=tasks, max_turns=2)
    seen, reward = play(env, [SOLVE] * 5, harness="S0T0O0C0W2")
    assert (reward, seen[-1][1]["end_reason"], seen[-1][1]["turn"]) == (1, "max_turns", 2)
    env.reset(options={"harness": BASE})
    env.step(call(SOLVE.tool, SOLVE.arguments))
    _, reward, terminated, truncated, info = env.unwrapped.finish("length")
    assert (reward, terminated, truncated, info["end_reason"]) == (1, True, False, "length")


ON_A_FULL_DISK = """
import contextlib, os, sys, gymnasium, harness_gym
env = gymnasium.make("Harness-ClawGym-S0T0O0C0W0-v0", tasks=sys.argv[1])
for tool, arguments in [
    ("execute_bash", {"command": "echo 42 > answer.txt"}),
    ("file_editor", {"command": "create", "path": "answer.txt", "file_text": "42"}),
]:
    env.reset()
    with contextlib.suppress(OSError), open("filler", "wb", buffering=0) as filler:
        filler.write(bytes(2**21))
    _, _, terminated, truncated, info = env.step(env.unwrapped.action_for(tool, **arguments))
    os.remove("filler")
    print(terminated, truncated, info["error"])
"""


def test_a_disk_that_something_else_filled_leaves_the_episode_unscored(tasks, tmp_path):
    private = ["unshare", "--user", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=1m none disk && cd disk && TMPDIR=$PWD "$@"'
    command = [*private, "sh", "-c", script, "sh", sys.executable, "-c", ON_A_FULL_DISK, tasks]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert lines == ["False True SandboxError: the disk that holds TMPDIR is full"] * 2
