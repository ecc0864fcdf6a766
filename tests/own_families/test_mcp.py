"""Real MCP servers, through the official SDK.

`make test` has version 2 of the SDK. `make test-all` has version 1, which OpenEnv needs.
"""

import json
import os
import socket
import subprocess
import sys
import time
from itertools import count

import pytest

from harness_gym.envs import ToolCall
from harness_gym.rollouts import run_episode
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
SECRET = "sk-made-up-0123"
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
    assert use(env, "notebook_append", line="a", times="two").status == "bad_arguments"
    assert use(env, "sketch").output == "[image/png: not text, so not shown]"


@pytest.mark.parametrize("extras", [False, pytest.param(True, marks=heavy)])
def test_a_server_ends_with_its_episode_and_one_that_a_call_stops_is_a_tool_error(notebook, extras):
    env = notebook(over_stdio)
    pid = int(use(env, "rest", seconds=0).output)
    env.reset(options={"harness": BASE})
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert "server stopped" in use(env, "crash").output
    for each in WORK:
        assert use(env, each.tool, **each.arguments).status == "ok"
    assert env.step("Done.")[1:4] == (1, True, False)


@pytest.mark.parametrize(
    ("command", "cause"),
    [(["true"], ""), (["no-such-program"], "No such"), (["sleep", "9"], "0.5")],
)
def test_a_server_that_does_not_start_is_named(own, command, cause):
    server = mcp.StdioServerParameters(command=command[0], args=command[1:])
    error = own([server], limits={"checker_seconds": 0.5 if "sleep" in command else 60}).step("")[4]
    assert "the MCP server did not start" in error["error"] and cause in error["error"]


@pytest.fixture
def over_http(tmp_path):
    """A server's address, with a key in it, and its process. It answers as `statuses` says."""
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
            yield f"http://me:{SECRET}@127.0.0.1:{port}/mcp?api_key={SECRET}", process
        finally:
            process.kill()


def played(env, *actions):
    replies = iter([*actions, "Done."])
    record = run_episode(env, lambda _: next(replies), harness=BASE)
    assert SECRET not in json.dumps(record.to_dict())
    return record


@pytest.mark.parametrize("extras", [False, pytest.param(True, marks=heavy)])
def test_an_outage_over_http_is_retried_and_then_unscored(own, over_http, tmp_path, extras):
    url, process = over_http
    env, statuses = own([url]), tmp_path / "notes.statuses"
    append = call("notebook_append", {"line": "a"})
    for status in ("401", "429", "502"):
        statuses.write_text(f"{status} {status}")
        assert played(env, append).steps[0].calls[0].output == "Added."
        statuses.write_text(f"{status} " * 4)
        record = played(env, append)
        assert record.score is None and f"HTTP {status}" in record.error
    statuses.write_text("500")
    record = played(env, append, call("read", {}))
    assert record.score == 0 and record.steps[0].calls[0].status == "failed"
    assert record.steps[1].calls[0].output == "a\n" * 3

    env.reset(options={"harness": BASE})
    process.kill()
    process.wait()
    *_, truncated, info = env.step(call("read", {}))
    assert truncated and "the MCP server is gone" in info["error"]
    assert "did not start" in played(env).error


@pytest.mark.parametrize("extras", [False, pytest.param(True, marks=heavy)])
def test_a_call_that_stops_a_server_over_http_is_scored(own, over_http, extras):
    env = own([over_http[0]], limits={"command_seconds": 2})
    record = played(env, call("crash", {}), call("read", {}), call("read", {}))
    assert record.score == 0
    assert [step.calls[0].status for step in record.steps[:3]] == ["failed"] * 3


def test_what_a_server_repeats_of_its_secrets_is_hidden(own, tmp_path):
    (notes := tmp_path / "notes").write_text(f"{SECRET} hunter22 in /srv/orders")
    given = {"API_TOKEN": SECRET, "DB": "postgres://me:hunter22@db/x", "FOLDER": "/srv/orders"}
    arguments = [notebook_server.__file__, str(notes)]
    env = own([mcp.StdioServerParameters(command=sys.executable, args=arguments, env=given)])
    assert use(env, "read").output == "[secret] [secret] in /srv/orders"
