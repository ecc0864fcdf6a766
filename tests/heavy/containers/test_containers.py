"""What only containers do. The conformance suite in `tests/sandbox` covers the rest."""

import subprocess
import sys

import pytest

from harness_gym.envs import Runtime
from harness_gym.envs.clawgym.sources import open_source
from harness_gym.envs.sandbox import Sandboxes
from harness_space import UsageError
from support.containers import private_network, require_image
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
