"""`harness-gym serve`, as OpenEnv's own client sees it."""

import asyncio
import http.client
import json
import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness_gym.rollouts import run_episode
from harness_gym.schedule import Schedule
from harness_space import harness_set
from support import own_agent
from support.chat import block
from support.pages import examples
from support.playing import BASE
from support.processes import eventually, running, unique_sleep
from support.scripted_models import shell_user
from support.tasks import write_task

pytestmark = pytest.mark.heavy
TOKEN = "a-token-made-up-for-tests"
AT_ONCE = 6


@contextmanager
def serving(tasks, *flags, token=""):
    process = subprocess.Popen(
        [sys.executable, "-m", "harness_gym", "serve", "--tasks", tasks, "--port", "0", *flags],
        env={**os.environ, "HARNESS_GYM_TOKEN": token},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with process:
        try:
            process.url = process.stdout.readline().split()[-1]
            yield process
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()


@pytest.fixture(scope="module")
def client_class():
    return pytest.importorskip("openenv.core").GenericEnvClient


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    write_task(folder / "good")
    write_task(folder / "other")
    (write_task(folder / "broken") / "data_entry.json").write_text("{")
    return folder


@pytest.fixture(scope="module")
def url(client_class, tasks):
    with serving(tasks, "--concurrency", str(AT_ONCE)) as server:
        yield server.url


def get(url, path, method="GET", **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, json.load(response)


def leave_running(client, command):
    result = client.reset(task="good", harness=BASE)
    client.step({"message": shell_user(result.observation, f"{command} &")})
    assert eventually(lambda: running(command))


def test_whole_episodes_at_once_equal_local_ones_and_one_more_is_refused(
    client_class, url, tasks, make
):
    harnesses = [each.name for each in harness_set("train")[::3]]

    def policy(observation):
        return shell_user(observation, turns=7)

    async def play(client, harness):
        result, prompts = await client.reset(seed=5, task="good", harness=harness), []
        while not result.done:
            prompts.append(result.observation["messages"])
            result = await client.step({"message": policy(result.observation)})
        assert (await client.state())["step_count"] == len(prompts)
        return prompts, result.reward, result.observation["terminated"]

    async def play_all():
        clients = [await client_class(base_url=url).connect() for _ in harnesses]
        results = await asyncio.gather(*map(play, clients, harnesses))
        with pytest.raises(Exception, match=r"(?i)capacity"):
            async with client_class(base_url=url) as extra:
                await extra.reset()
        await asyncio.gather(*(client.close() for client in clients))
        return results

    env = make(tasks=tasks)
    local = [run_episode(env, policy, task="good", harness=name, seed=5) for name in harnesses]
    assert len(harnesses) == AT_ONCE
    assert any(record.steps[-1].segment for record in local)
    assert asyncio.run(play_all()) == [(list(record.prompts()), 1, True) for record in local]


def test_rows_finish_mistakes_and_unscored_episodes(client_class, url, tasks, make):
    row = next(row for row in Schedule(make(tasks=tasks), 1, 3, 0) if row["task"] == "good")
    with client_class(base_url=url).sync() as client:
        with pytest.raises(RuntimeError, match="reset first"):
            client.step({"message": "Done."})
        with pytest.raises(RuntimeError, match="Did you mean 'good'"):
            client.reset(task="goof")
        assert client.reset(**row).observation["info"]["harness"] == row["harness"]

        client.reset(task="good", harness=BASE)
        with pytest.raises(RuntimeError, match="either `message` or `finish`"):
            client.step({})
        result = client.step({"message": [7]})
        assert not result.done
        client.step({"message": shell_user(result.observation)})
        result = client.step({"finish": "length"})
        assert (result.reward, result.observation["info"]["end_reason"]) == (1, "length")

        client.reset(task="broken")
        result = client.step({"message": "Done."})
        assert (result.done, result.reward, result.observation["truncated"]) == (True, None, True)


def test_leaving_frees_the_sandbox(client_class, url):
    with client_class(base_url=url).sync() as client:
        leave_running(client, sleep := unique_sleep())
    assert eventually(lambda: not running(sleep), 20)


def test_pages(url):
    assert url.startswith("http://127.0.0.1:")
    assert sorted(get(url, "/tasks")[1]["tasks"]) == ["broken", "good", "other"]
    assert "messages" in get(url, "/schema")[1]["observation"]["properties"]
    assert get(url, "/metadata")[1]["name"] == "harness-gym"
    assert get(url, "/reset", "POST")[0] == 404
    assert get(url, "/tasks", Origin="http://127.0.0.1:1")[0] == 403


def test_openenv_s_own_validator_passes(url):
    from openenv.cli._validation import validate_running_environment

    criteria = validate_running_environment(url)["criteria"]
    assert [each["passed"] for each in criteria] == [True] * 6, criteria


def test_odd_frames_are_mistakes_and_a_client_that_leaves_mid_step_frees_its_place(
    client_class, tasks
):
    from websockets.sync.client import connect

    def answer(socket, frame):
        socket.send(frame if isinstance(frame, str | bytes) else json.dumps(frame))
        return json.loads(socket.recv(60))["type"]

    def can_reset():
        with suppress(Exception), connect(address, additional_headers=key) as socket:
            return answer(socket, reset) == "observation"

    reset = {"type": "reset", "data": {"task": "good", "harness": BASE}}
    key, sleep = {"Authorization": f"Bearer {TOKEN}"}, unique_sleep()
    limit = ["--env-args", '{"limits": {"command_seconds": 8}}']
    with serving(tasks, "--concurrency", "1", *limit, token=TOKEN) as server:
        for path, method in (("/openapi.json", "GET"), ("/mcp", "POST")):
            assert get(server.url, path, method)[0] == 401
            assert get(server.url, path, method, **key)[0] == 200
        address = f"{server.url.replace('http', 'ws')}/ws"
        with connect(address, additional_headers=key) as socket:
            for frame in ("[]", "3", b"{}", "[" * 100_000):
                assert answer(socket, frame) == "error"
            assert answer(socket, reset) == "observation"
            slow = block("execute_bash", {"command": sleep})
            socket.send(json.dumps({"type": "step", "data": {"message": slow}}))
            assert eventually(lambda: running(sleep))
        assert eventually(can_reset)
        assert running(sleep)
        assert eventually(lambda: not running(sleep))


def test_the_example_in_the_docs(url, capsys):
    (code,) = [code for code in examples("docs/other-trainers.md") if "openenv" in code]
    exec(code.replace("http://127.0.0.1:8000", url), {"policy": lambda prompt: "Done."})
    assert "done" in capsys.readouterr().out


def test_a_token_an_idle_client_and_ctrl_c(client_class, tasks):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with serving(tasks, "--concurrency", "1", "--idle-seconds", "2", token=TOKEN) as server:
        assert [get(server.url, page)[0] for page in ("/health", "/tasks")] == [200, 401]
        for wrong in (None, {"Authorization": "Bearer wrong"}):
            with pytest.raises(ConnectionError, match="401"):
                client_class(base_url=server.url, headers=wrong).sync().connect()

        with client_class(base_url=server.url, headers=headers).sync() as idle:
            result = idle.reset(task="good", harness=BASE)
            slow = idle.step({"message": shell_user(result.observation, "sleep 3")})
            assert not slow.done
            leave_running(idle, sleep := unique_sleep())
            assert eventually(lambda: not running(sleep), 20)
            last = client_class(base_url=server.url, headers=headers).sync()
            leave_running(last, sleep)
    assert not running(sleep)
    last.close()


def test_an_agent_with_its_own_loop_is_served(client_class, monkeypatch):
    monkeypatch.chdir(Path(own_agent.__file__).parents[1])

    async def play(url):
        async with client_class(base_url=url) as client:
            result = await client.reset(task="t1", harness="S1T2O1")
            while not result.done:
                result = await client.step(
                    {"message": own_agent.reads_descriptions(result.observation)}
                )
            return result.reward

    with serving("TitledSums", "--env", f"support.own_agent:{own_agent.ENV}") as server:
        assert asyncio.run(play(server.url)) == 1
