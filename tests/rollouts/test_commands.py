import json
import re
import shlex

import pytest
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.envs.clawgym.starter import StarterTasks
from harness_gym.rollouts import read_records
from harness_gym.serving.server import check_access
from harness_space import UsageError
from support.model_server import ModelServer
from support.pages import examples
from support.scripted_models import shell_user
from support.tasks import write_task

PAGE = "docs/rollouts.md"


def run(command):
    return CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_task(tmp_path / "tasks/one")
    with ModelServer(shell_user, model="MODEL") as server:
        yield server


@pytest.fixture
def rollout(server):
    return f"rollout --tasks tasks --model MODEL --base-url {server.url} --out e.jsonl"


def test_the_commands_in_the_docs(server, tmp_path):
    (commands,) = examples(PAGE, "sh")
    commands = commands.replace("starter", "tasks --harnesses S0T1O0C0W1")
    commands = commands.replace("http://127.0.0.1:8000/v1", server.url)
    rolled, replayed, exported = (run(line.split(" ", 1)[1]) for line in commands.splitlines())
    assert re.search(r"mean score 1.000, 0 unscored, [\d,]+ tokens", rolled.stdout)
    assert "1.0 then 1.0; identical" in replayed.stdout
    assert "18 of 18 still do" in exported.stdout
    assert len({row["harness"] for row in lines(tmp_path / "rows.jsonl")}) == 18


def test_the_python_in_the_docs(server):
    (code,) = examples(PAGE)
    code = code.replace("http://127.0.0.1:8000/v1", server.url)
    exec(code.replace("TASK", StarterTasks().ids[0]), names := {})
    assert names["scores"] == [0, 0]


def test_a_schedule_s_rows_become_groups(rollout, tmp_path):
    run("schedule --tasks tasks --steps 3 --tasks-per-step 1 --out rows.jsonl")
    run(f"{rollout} --schedule rows.jsonl --runs 2 --limit 2")
    played = [(r.harness, r.seed) for r in read_records("e.jsonl")]
    rows = lines(tmp_path / "rows.jsonl")[:2]
    assert sorted(played) == sorted((row["harness"], row["seed"]) for row in rows * 2)


def test_env_args_cannot_take_a_commands_own_name(rollout):
    with pytest.raises(UsageError, match="cannot set 'seed'"):
        run(f"""{rollout.replace("rollout", "eval")} --env-args '{{"seed": 1}}'""")


def test_a_runs_folder_stands_for_its_records(rollout, tmp_path):
    run(f"{rollout} --harnesses S0T0O0C0W0 --out run/episodes.jsonl")
    assert "1.0 then 1.0; identical" in run("replay run").stdout
    with pytest.raises(UsageError, match="would overwrite"):
        run("sft run --out run/episodes.jsonl")


def test_a_rerun_says_that_it_resumes(rollout):
    first, second = run(rollout), run(rollout)
    assert ("Resuming" in first.stderr, second.stderr.count("Resuming")) == (False, 1)
    assert first.stdout == second.stdout


def test_replay_and_export_take_little_on_trust(rollout, tmp_path):
    run(f"{rollout} --harnesses S0T0O0C0W0")
    (record,) = lines(path := tmp_path / "e.jsonl")
    path.write_text(json.dumps({**record, "score": 0.5}))
    changed = run("replay e.jsonl --show")
    assert (changed.exit_code, "echo 42" in changed.stdout) == (1, True)
    with pytest.raises(UsageError, match="lower --min-score"):
        run("sft e.jsonl --out rows.jsonl")
    assert not (tmp_path / "rows.jsonl").exists()
    with pytest.raises(UsageError, match="would overwrite"):
        run("sft e.jsonl --out ./e.jsonl")
    path.write_text(json.dumps({**record, "env": "some_module:Env-v0"}))
    with pytest.raises(UsageError, match="not a known id"):
        run("replay e.jsonl")
    path.write_text(json.dumps({**record, "settings": {"env_kwargs": {"family": "some:Class"}}}))
    with pytest.raises(UsageError, match="not trusted"):
        run("replay e.jsonl")


def test_the_server_needs_a_real_token_beyond_loopback():
    check_access("127.0.0.1", None)
    check_access("0.0.0.0", "sixteen-letters!")
    for host, token in [("0.0.0.0", None), ("::", None), ("", None), ("127.0.0.1", "short")]:
        with pytest.raises(UsageError, match=r"token|IP address"):
            check_access(host, token)
