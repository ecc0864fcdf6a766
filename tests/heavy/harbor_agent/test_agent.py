"""The real `harbor` command drives our agent on podman. The model is a script."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness_gym.policies import OpenAIPolicy
from harness_gym.rollouts import read_records, run_episode
from support.containers import require_image
from support.harbor_tasks import CHECK, write_harbor_task
from support.model_server import ModelServer
from support.playing import bash, play

pytest.importorskip("harbor")
pytestmark = pytest.mark.heavy

AGENT = "harness_gym.integrations.harbor:HarnessAgent"
HARNESS = "S2T2O2C2W2"
SERVE = "python3 -m http.server 8000 &>/dev/null & until curl -s localhost:8000; do sleep .2; done"


def harbor_run(*arguments, agent=AGENT):
    folder = Path(sys.executable).parent
    variables = {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    command = [folder / "harbor", "run", "--env", "podman", "--agent", agent, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=900
    )


@pytest.mark.parametrize(("answer", "expected"), [(42, 1), (41, 0)])
def test_harbor_and_our_family_agree_on_the_reward(make, tmp_path, answer, expected):
    require_image()
    check = CHECK.replace("cat /app", "curl -s localhost:8000")
    parts = {"config": "", "dockerfile": "WORKDIR /app", "check": check, "solve": None}
    task = write_harbor_task(tmp_path / "serve", **parts)
    env = make("HarnessScaled-Harbor-v0", tasks=task)
    # The shell must persist, and its server must outlive the agent.
    calls = [bash(f"number={answer}"), bash("echo $number > answer.txt"), bash(SERVE)]
    replies, step = [], env.step
    env.step = lambda action: replies.append(action) or step(action)
    play(env, calls, harness=HARNESS)
    del env.step

    pending = iter(replies * 2)
    with ModelServer(lambda request: next(pending)) as server:
        ours = run_episode(env, OpenAIPolicy(server.model, server.url), harness=HARNESS, seed=0)
        flags = ["--model", server.model, "--base-url", server.url, "--ak", f"harness={HARNESS}"]
        done = harbor_run("--path", task, "--jobs-dir", tmp_path / "jobs", *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    [path] = tmp_path.glob("jobs/*/serve__*/result.json")
    result = json.loads(path.read_text())
    assert result["exception_info"] is None
    assert result["verifier_result"]["rewards"] == {"reward": expected} == {"reward": ours.reward}
    assert result["agent_result"]["metadata"] == {"harness": HARNESS, "end_reason": "answer"}
    [theirs] = read_records(path.parent / "agent")
    outputs = [[c.output for s in record.steps for c in s.calls] for record in (ours, theirs)]
    assert outputs[0] == outputs[1]


def test_harbor_and_our_family_hand_a_separate_checker_the_same_files(make, tmp_path):
    require_image()
    config = (
        'artifacts = ["/app/a", "/absent", {source = "/out", exclude = ["*.tmp", "cache"]}]\n'
        '[verifier]\nenvironment_mode = "separate"\n'
        '[[verifier.collect]]\ncommand = "touch /logs/artifacts/note"'
    )
    work = (
        "mkdir -p /out/in/cache; cd /out; touch /app/{a,b} kept in/{c,c.tmp,cache/d}\n"
        "ln -s in/c near; rm old"
    )
    names = "/app/a /logs/artifacts/note /out/in /out/in/c /out/kept /out/near"
    found = "$(find /app /out /logs/artifacts -mindepth 1 | LC_ALL=C sort | xargs)"
    check = CHECK.replace('$(cat /app/answer.txt)" = 42', f'{found}" = "{names}"')
    parts = {"config": config, "dockerfile": "WORKDIR /app\nRUN mkdir /out; touch /out/old"}
    task = write_harbor_task(tmp_path / "apart", check=check, solve=work, **parts)
    done = harbor_run("--path", task, "--jobs-dir", tmp_path / "jobs", agent="oracle")
    assert done.returncode == 0, done.stdout + done.stderr
    [path] = tmp_path.glob("jobs/*/apart__*/result.json")
    assert json.loads(path.read_text())["verifier_result"]["rewards"] == {"reward": 1}
    assert play(make("HarnessScaled-Harbor-v0", tasks=task), [bash(work)], harness=HARNESS)[1] == 1


def test_a_misspelt_harness_is_refused_before_any_trial(tmp_path):
    task = write_harbor_task(tmp_path / "t")
    done = harbor_run("--path", task, "--jobs-dir", tmp_path / "jobs", "--ak", "harness=S9")
    assert done.returncode
    assert "S9" in done.stdout + done.stderr
    assert not list(tmp_path.glob("jobs/*/t__*"))
