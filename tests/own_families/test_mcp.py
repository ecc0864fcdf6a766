"""Real MCP servers, through the official SDK.

`make test` has version 2 of the SDK. `make test-all` has version 1, which OpenEnv needs.
"""

import os
import socket
import subprocess
import sys
import time
from itertools import count

import pytest

from harness_gym.envs import ToolCall
from harness_space import harness_set, load_space
from support.chat import call, tool_names
from support.playing import BASE, play, use

mcp = pytest.importorskip("mcp")
from support import notebook_server  # noqa: E402

TRAIN = [harness.name for harness in harness_set("train", load_space())]
WORK = [
    *[ToolCall("notebook_append", {"line": "a"})] * 5,
    ToolCall("notebook_append", {"line": "b", "times": 2}),
    ToolCall("read", {}),
]
heavy = pytest.mark.heavy


def over_stdio(task, state):
    arguments = [notebook_server.__file__, str(state)]
    return [mcp.StdioServerParameters(command=sys.executable, args=arguments)]


def in_process(task, state):
    return [notebook_server.notebook(state)]


@pytest.fixture
def notebook(own, tmp_path):
    paths = (tmp_path / f"{number}.txt" for number in count())
    return lambda tools, **more: own(
        tools,
        setup=lambda task: next(paths),
        score=lambda task, state, answer: state.read_text().split() == list("aaaaabb"),
        **more,
    )


@pytest.mark.parametrize("server", [in_process, pytest.param(over_stdio, marks=heavy)])
def test_a_server_is_played_under_all_18_training_harnesses(notebook, server):
    env = notebook(server)
    assert tool_names(env.first) == ["notebook_append", "read", "sketch", "rest", "crash"]
    assert [play(env, WORK, harness=harness)[1] for harness in TRAIN] == [1] * 18
    assert play(env, WORK[1:], harness=TRAIN[-1])[1] == 0


@pytest.mark.parametrize("server", [in_process, pytest.param(over_stdio, marks=heavy)])
def test_errors_pictures_and_slow_calls_are_results(notebook, server):
    env = notebook(server, limits={"command_seconds": 1})
    assert use(env, "rest", seconds=30).output == "Error: the call timed out after 1 seconds."
    assert use(env, "read").status == "failed"
    assert use(env, "notebook_append", line="a", times="2").status == "bad_arguments"
    assert use(env, "sketch").output == "[image/png: not text, so not shown]"


@pytest.mark.parametrize("extras", [False, pytest.param(True, marks=heavy)])
def test_a_server_ends_with_its_episode_and_one_that_dies_leaves_it_unscored(notebook, extras):
    env = notebook(over_stdio)
    pid = int(use(env, "rest", seconds=0).output)
    env.reset(options={"harness": BASE})
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    *_, truncated, info = env.step(call("crash", {}))
    assert truncated and "the MCP server is gone" in info["error"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [(["true"], ""), (["no-such-program"], "No such"), (["sleep", "9"], "0.5")],
)
def test_a_server_that_does_not_start_is_named(own, command, cause):
    server = mcp.StdioServerParameters(command=command[0], args=command[1:])
    error = own([server], limits={"checker_seconds": 0.5 if "sleep" in command else 60}).step("")[4]
    assert "the MCP server did not start" in error["error"] and cause in error["error"]


@heavy
def test_a_server_over_http(own, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, notebook_server.__file__, tmp_path / "notes", str(port)]
    with subprocess.Popen(command) as process:
        try:
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.1)
            env = own([f"http://127.0.0.1:{port}/mcp"])
            use(env, "notebook_append", line="a")
            assert use(env, "read").output == "a\n"
        finally:
            process.kill()
    *_, truncated, info = env.step(call("read", {}))
    assert truncated and "the MCP server is gone" in info["error"]
