"""What only containers do. The conformance suite in `tests/sandbox` covers the rest."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time

import pytest

from harness_gym.envs import Runtime
from harness_gym.envs.clawgym.sources import open_source
from harness_gym.envs.sandbox import Sandboxes
from harness_space import UsageError
from support.containers import private_network, require_image
from support.harbor_tasks import write_harbor_task
from support.playing import BASE, bash, play, use

pytestmark = pytest.mark.heavy

AS_ON_MACOS = """
import fcntl, os, select, signal, socket, sys
import gymnasium, numpy, scipy.stats, typer, harness_gym.cli
sys.platform = "darwin"
for module, names in {
    os: "O_PATH sched_getaffinity sched_setaffinity pipe2 waitid pidfd_open memfd_create",
    fcntl: "F_GETPIPE_SZ", select: "epoll", signal: "sigtimedwait", socket: "MSG_NOSIGNAL",
}.items():
    for name in names.split():
        delattr(module, name)
assert "harness_gym.envs.sandbox.files" not in sys.modules
sys.argv[0] = "harness-gym"
harness_gym.cli.main()
"""


@pytest.fixture(autouse=True)
def _podman():
    require_image()


def test_off_linux_auto_takes_a_container_and_audit_works():
    def run(*arguments):
        return subprocess.check_output([sys.executable, "-c", AS_ON_MACOS, *arguments], text=True)

    assert "Sandbox: container." in run("doctor", "--tasks", "starter")
    task = open_source("starter").ids[0]
    audited = run("audit", "--tasks", "starter", "--task", task, "--checks", "nothing,crash")
    assert "broken     0" in audited
    assert "crash     0" in audited


def test_the_policy_has_no_powers_and_cannot_reach_the_first_process(make):
    env = make(sandbox="container")
    env.reset(options={"harness": BASE})
    assert (
        "0000000000000000" in use(env, "execute_bash", command="grep CapEff /proc/$$/status").output
    )
    for attempt in ("kill -9 1", "echo exit > /proc/1/fd/0", "touch /usr/bin/x", "rm /dev/null"):
        assert use(env, "execute_bash", command=attempt).status == "failed", attempt
    use(env, "execute_bash", command="kill -9 -1")
    assert use(env, "file_editor", command="create", path="a", file_text="é\n").status == "ok"
    use(env, "execute_bash", command="kill -9 -1")
    assert "a\n  1: é" in use(env, "search", query="é").output


def test_there_is_a_network_only_when_the_user_allows_one(make):
    with private_network() as (network, url):
        for allowed, answer in ((False, "[exit code 7]"), (network, "served")):
            env = make(sandbox="container", policy_network=allowed)
            seen, _ = play(env, [bash(f"curl -s --max-time 20 {url}")], harness=BASE)
            assert seen[1][0]["messages"][-1]["content"] == answer
            assert ("no network" in str(seen[0][0])) is (not allowed)


def test_settings_that_need_another_backend_are_refused():
    with pytest.raises(UsageError, match="set HARNESS_GYM_IMAGE"):
        Sandboxes(Runtime("container", sys.executable))
    with pytest.raises(UsageError, match="a network needs sandbox='container'"):
        Sandboxes(Runtime("landlock"), network=True)


@pytest.fixture(params=["podman", "docker"])
def engine_with_proxies(request, tmp_path, monkeypatch):
    """Docker's own client talks to podman, through a socket of this test's."""
    proxy = "http://user:hunter2@proxy.invalid:3128"
    if request.param == "podman":
        for name in ("http_proxy", "HTTPS_PROXY", "ftp_proxy", "no_proxy"):
            monkeypatch.setenv(name, proxy)
        yield
        return
    if not shutil.which("docker"):
        pytest.skip("needs Docker's client")
    proxies = {f"{scheme}Proxy": proxy for scheme in ("http", "https", "ftp", "all", "no")}
    (tmp_path / "config.json").write_text(json.dumps({"proxies": {"default": proxies}}))
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix://{folder}/socket"
        service = subprocess.Popen(["podman", "system", "service", "--time", "60", address])
        try:
            while not os.path.exists(f"{folder}/socket") and service.poll() is None:
                time.sleep(0.1)
            monkeypatch.setenv("DOCKER_HOST", address)
            monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
            monkeypatch.setenv("HARNESS_GYM_ENGINE", "docker")
            yield
        finally:
            service.terminate()
            service.wait()


@pytest.mark.parametrize("is_online", [False, True])
def test_the_engines_proxies_never_reach_the_policy(engine_with_proxies, make, tmp_path, is_online):
    look = "env; cat /proc/[0-9]*/environ | tr '\\0' '\\n'; getent hosts sandbox"
    with private_network() as (network, _):
        allowed = network if is_online else False
        tasks = write_harbor_task(tmp_path / "task")
        env = make("HarnessScaled-Harbor-v0", tasks=tasks, policy_network=allowed)
        env.reset(options={"harness": BASE})
        seen = use(env, "execute_bash", command=look).output
        env.close()
    assert "PATH=" in seen
    assert "hunter2" not in seen
    assert seen.endswith(" sandbox\n") or is_online
