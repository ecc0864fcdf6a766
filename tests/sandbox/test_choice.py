import pytest

from harness_gym.envs import Runtime
from harness_gym.envs.sandbox import WORKSPACE, Sandboxes
from harness_gym.envs.sandbox.daemon import landlock
from harness_space import UsageError
from support.tasks import require_backend


def chosen(name="auto"):
    sandboxes = Sandboxes(Runtime(name))
    sandboxes.close()
    return sandboxes.backend.name


@pytest.fixture
def forbidden_namespaces(tmp_path, monkeypatch):
    program = tmp_path / "bwrap"
    program.write_text("#!/bin/sh\necho 'No permissions to create new namespace' >&2; exit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


def test_auto_prefers_bubblewrap():
    require_backend("bubblewrap")
    assert chosen() == "bubblewrap"


def test_auto_falls_back_to_landlock(forbidden_namespaces):
    require_backend("landlock")
    assert chosen() == "landlock"


def test_auto_refuses_rather_than_run_unconfined(forbidden_namespaces, monkeypatch):
    monkeypatch.setattr(landlock, "abi_version", lambda: 0)
    with pytest.raises(UsageError, match=r"new namespace.*landlock.*apt install bubblewrap"):
        chosen()


def test_none_works_when_asked_for_by_name(make):
    env = make(sandbox="none")
    env.reset(options={"harness": "S0T0O0C0W0"})
    prompt = env.step(env.unwrapped.action_for("execute_bash", command="pwd"))[0]
    assert prompt["messages"][-1]["content"] == f"{WORKSPACE}\n"
