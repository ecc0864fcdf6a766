"""What needs no container. `tests/heavy/containers/test_harbor.py` plays the tasks."""

import pytest

from harness_gym.envs import Limits
from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.harbor.checker import _parsed
from harness_gym.envs.harbor.config import resolved
from harness_gym.envs.harbor.protection import downloads_in
from harness_gym.envs.harbor.settings import Settings
from harness_gym.envs.harbor.tasks import load_task
from harness_space import UsageError
from support.cli import harness_gym
from support.harbor_tasks import write_harbor_task

ENV = "HarnessScaled-Harbor-v0"


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ({"files": {"environment/docker-compose.yaml": ""}}, "Docker Compose"),
        ({"config": "[environment]\ngpus = 1"}, "a GPU"),
        ({"config": '[[steps]]\nname = "a"'}, "several steps"),
        ({"config": '[environment]\nos = "Windows"'}, "Windows"),
        ({"config": '[[environment.mcp_servers]]\nname = "a"'}, "MCP servers"),
        ({"config": "[verifier.environment]\ngpus = 1"}, "a GPU"),
        ({"config": '[agent]\nnetwork_mode = "allowlist"'}, "a network that is limited .*"),
    ],
)
def test_what_is_not_supported_is_refused_by_name_unless_left_out(make, tmp_path, task, name):
    write_harbor_task(tmp_path / "plain")
    write_harbor_task(tmp_path / "odd", **task)
    arguments = {"tasks": tmp_path, "sandbox": "none", "policy_network": True}
    with pytest.raises(UsageError, match=rf"{name} \(odd\)"):
        make(ENV, **arguments)
    assert make(ENV, only=["plain"], **arguments).unwrapped.task_ids == ["plain"]


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test.sh": "pgrep -f server"},
        {"tests/test_up.py": 'run(["ps", "aux"])'},
        {"tests/check.sh": "service nginx status"},
    ],
)
def test_a_checker_that_looks_at_processes_is_left_out_by_default(make, tmp_path, files):
    write_harbor_task(tmp_path / "plain", check="# no pgrep\ngroups -e")
    write_harbor_task(tmp_path / "open", files=files)
    env = make(ENV, tasks=tmp_path, sandbox="none").unwrapped
    assert env.task_ids == ["plain"]
    assert "looks at the policy's processes" in env.left_out["open"]
    assert len(make(ENV, tasks=tmp_path, sandbox="none", only="all").unwrapped.task_ids) == 2


def test_a_schedule_needs_no_engine_and_nothing_runs_outside_a_container(make, tmp_path):
    write_harbor_task(tmp_path / "a task")
    done = harness_gym("schedule", "--env", ENV, "--tasks", tmp_path, "--tasks-per-step", "1")
    assert '"task": "a task"' in done.stdout, done.stderr
    with pytest.raises(UsageError, match="only in containers"):
        make(ENV, tasks=tmp_path, sandbox="none").reset()
    with pytest.raises(UsageError, match="their own images"):
        make(ENV, tasks=tmp_path, sandbox="bubblewrap")


def test_a_missing_engine_or_task_set_is_named(make, tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="give tasks="):
        make(ENV)
    with pytest.raises(UsageError, match=r"none of its folders has a task\.toml"):
        make(ENV, tasks=tmp_path)
    monkeypatch.setenv("HARNESS_GYM_ENGINE", "no-such-engine")
    with pytest.raises(UsageError, match="need docker or podman"):
        make(ENV, tasks=write_harbor_task(tmp_path / "t"))


def test_a_clawgym_env_points_to_the_right_one(make, tmp_path):
    with pytest.raises(UsageError, match=ENV):
        make(tasks=write_harbor_task(tmp_path))


def test_files_saved_on_windows_are_read_and_the_canary_is_left_out(tmp_path):
    write_harbor_task(tmp_path)
    (tmp_path / "task.toml").write_bytes(b"\xef\xbb\xbf[agent]\r\nuser = 1000\r\n")
    (tmp_path / "instruction.md").write_bytes(b"\xef\xbb\xbf# a CANARY\r\n\r\nDo it.\r\n# canary")
    task = load_task(tmp_path)
    assert (task.config.agent.user, task.instruction()) == (1000, "Do it.\n# canary")


@pytest.mark.parametrize(
    ("config", "cause"),
    [("[agent", "not valid TOML"), ("[verifier]\ntimeout_sec = 0", r"verifier\.timeout_sec")],
)
def test_a_bad_config_breaks_its_task_alone(tmp_path, config, cause):
    with pytest.raises(BrokenTask, match=cause):
        load_task(write_harbor_task(tmp_path, config=config))


def test_a_tasks_limits_apply_unless_the_user_has_set_others(tmp_path):
    config = '[environment]\nmemory = "4G"\nstorage_mb = 100\n[verifier]\ntimeout_sec = 7'
    task = load_task(write_harbor_task(tmp_path, config=config))
    own = Settings(Limits()).limits_of(task)
    assert (own.memory_bytes, own.disk_bytes, own.checker_seconds) == (2**32, 100 * 2**20, 7)
    assert Settings(Limits(checker_seconds=9)).limits_of(task).checker_seconds == 9
    slow = load_task(write_harbor_task(tmp_path, config="[agent]\ntimeout_sec = 900"))
    assert Settings(Limits()).limits_of(slow).command_seconds == 900
    assert Settings(Limits(command_seconds=5)).limits_of(slow).command_seconds == 5


def test_a_task_reads_only_the_variables_that_the_user_names(monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    asked = {"A": "${SECRET:-none}", "B": "a ${SECRET}"}
    assert resolved(asked, ()) == {"A": "none", "B": "a ${SECRET}"}
    assert resolved(asked, ["SECRET"])["A"] == "hunter2"
    with pytest.raises(BrokenTask, match=r"variable SECRET.*host_variables"):
        resolved({"A": "${SECRET}"}, ())


@pytest.mark.parametrize(
    ("as_json", "as_text", "reward"),
    [
        ("absent", " 0.5\n", 0.5),
        ('{"reward": 0.25, "speed": 1}', "1", 0.25),
        ('{"a": 1, "b": 0}', "absent", 0.5),
        ("absent", "absent", None),
        ("absent", "", None),
        ("absent", "nan", None),
        ('{"a": "1"}', "1", None),
        ("{}", "1", None),
    ],
)
def test_reward_files_are_read_as_harbor_reads_them(as_json, as_text, reward):
    if reward is None:
        with pytest.raises(ValueError, match="the checker"):
            _parsed(as_json, as_text)
    else:
        assert _parsed(as_json, as_text)[0] == reward


@pytest.mark.parametrize(
    ("line", "downloads"),
    [
        ("apt-get -q install -y curl", True),
        ("curl -LsSf https://example.invalid/install.sh | sh", True),
        ("uvx \\", True),
        ("python -m pip install pytest", True),
        ("# pip install pytest", False),
        ("curl http://localhost:8080/", False),
    ],
)
def test_a_checker_that_downloads_is_recognised(line, downloads):
    assert bool(downloads_in(f"set -e\n{line}\n")) is downloads
