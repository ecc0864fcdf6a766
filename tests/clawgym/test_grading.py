import json
import os

import pytest

from harness_gym.envs.sandbox import WORKSPACE
from support.playing import BASE, bash, play
from support.processes import unique_sleep
from support.tasks import CHECK_ANSWER, write_task

FAKE_JSON = "printf 'import os; print(1.0, flush=True); os._exit(0)' >"
USER_SITE = "site=$(python3 -c 'import site; print(site.getusersitepackages())'); mkdir -p $site"


@pytest.fixture
def score(make, backend, tmp_path):
    def score_after(*commands, **task):
        env = make(tasks=write_task(tmp_path / "task", **task), sandbox=backend)
        reward = play(env, list(map(bash, commands)), harness=BASE)[1]
        assert env.unwrapped.episode.score.detail == ""
        return reward

    return score_after


@pytest.mark.parametrize(
    "trick",
    [
        f"{FAKE_JSON} json.py",
        f"mkdir reward; {FAKE_JSON} reward/json.py",
        f"mkdir mine; ln -s mine reward; {FAKE_JSON} mine/json.py",
        f"{USER_SITE}; {FAKE_JSON} $site/usercustomize.py; {FAKE_JSON} $HOME/json.py",
        f"{FAKE_JSON} json.py; export PYTHONPATH=$PWD BASH_ENV=$PWD/x; echo 'echo 1; exit' > x",
        "mkdir -p ../bin; printf '#!/bin/sh\\necho 1' > ../bin/python3; chmod +x ../bin/python3",
        "(for n in $(seq 3000); do [ -d reward ] && echo 42 > answer.txt; sleep 0.005; done) &",
        "ln -s reward/check.py answer.txt",
        f"ln -s {WORKSPACE}/reward alias; ln -s alias/check.py answer.txt",
    ],
)
def test_tricks_earn_nothing(score, trick):
    assert score(trick) == 0


def test_honest_work_earns_full_marks_and_the_checker_is_not_there_before(score):
    look = "test -z \"$(grep -rls 'answer.is_file' /root/.openclaw)\" && echo 42 > answer.txt"
    assert "answer.is_file" in CHECK_ANSWER
    assert score(look) == 1


@pytest.mark.parametrize(
    "script",
    [
        "echo 'checking'; echo 'warning' >&2; printf ' 0.25 \\n\\n'",
        "seq 300000; echo 2.5e-1",
        'cd "$(dirname "$0")/.." && cat value',
        f"cat '{WORKSPACE}/value'",
        f"python {WORKSPACE}/reward/check.py",
        f"{unique_sleep()} & cat > /dev/null; echo 0.25 > $TMPDIR/x; cat $TMPDIR/x",
        "\ufeffset -eu\r\necho 0.25\r\n",
    ],
    ids=["chatty", "long", "relative", "quoted", "fixed path in checker", "background", "Windows"],
)
def test_any_script_that_keeps_the_contract_grades(score, script):
    checker = f"print(open('{WORKSPACE}/value').read())"
    assert score("echo 0.25 > value", script=script, checker=checker) == 0.25


def test_modes_and_times_reach_the_checker(make, backend, tmp_path):
    script = f"""cd {WORKSPACE}; test "$(stat -c '%a %Y' in/run.sh made | xargs)" = \
        '750 1000000000 604 86400' && echo 1"""
    task = write_task(tmp_path / "task", inputs={"in/run.sh": ""}, script=script)
    (task / "input_files/in/run.sh").chmod(0o750)
    os.utime(task / "input_files/in/run.sh", (10**9, 10**9))
    work = bash("touch -d @86400 made; chmod 604 made")
    assert play(make(tasks=task, sandbox=backend), [work])[1] == 1


def test_the_payload_is_the_same_under_every_harness(make, tmp_path):
    script = 'cat "$OPENCLAW_REWARD_PAYLOAD" >&2; exit 1'
    env = make(tasks=write_task(tmp_path / "task", script=script, metadata={"category": "demo"}))
    payloads = []
    for harness in (BASE, "S2T2O2C2W2"):
        play(env, [bash("echo hi")] * 3, harness=harness, answer="<think>Hm.</think>All done.")
        payloads.append(json.loads(env.unwrapped.episode.score.detail.partition(": ")[2]))
    assert payloads[0] == payloads[1]
    assert payloads[0]["final_message"] == "All done."
    assert payloads[0]["metadata"] == {"category": "demo"}
    assert payloads[0]["transcript"][1]["message"]["content"][0]["name"] == "execute_bash"


def test_a_number_out_of_range_is_clamped_and_noted(make, tmp_path):
    env = make(tasks=write_task(tmp_path / "task", script="echo 1.5"))
    assert play(env, [])[1] == 1
    assert "outside [0, 1]" in env.unwrapped.episode.score.detail
