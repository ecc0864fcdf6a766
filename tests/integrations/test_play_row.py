"""The one door for other trainers, against a scripted model behind a real HTTP server."""

import asyncio
import threading

import gymnasium as gym
import pytest

from harness_gym.integrations import play_row, rows
from harness_gym.schedule import Schedule
from harness_space import UsageError
from support.model_server import OVERFLOW, ModelServer, Raw, completion, failure
from support.pages import examples
from support.scripted_models import adder, shell_user
from support.tally import tally_env

ROW = {**next(iter(Schedule(tally_env(), 1, 1))), "harness": "S0T0O0C0W0"}
NO_ROOM = completion("", prompt_tokens=4096)
NO_ROOM["choices"][0]["finish_reason"], NO_ROOM["usage"]["completion_tokens"] = "length", 0


@pytest.fixture(autouse=True)
def _envs_closed_afterwards(monkeypatch):
    monkeypatch.setattr(rows, "_pools", pools := [])
    yield
    for workers in pools:
        workers.close()


def playing(server, row=ROW, key="key", **options):
    return play_row(row, server.url, key, server.model, **{"env": tally_env, **options})


def after(replies, then):
    """Adds 5 in each of so many replies."""
    return lambda request: adder(request) if len(request["messages"]) < 2 + 2 * replies else then


def test_many_episodes_run_at_once_and_later_ones_reuse_their_envs():
    together, made = threading.Barrier(48, timeout=60), []

    def env():
        made.append(1)
        return tally_env()

    def reply(request):
        if len(request["messages"]) == 2:
            together.wait()
        return adder(request, 20)

    async def step(server):
        return await asyncio.gather(*(playing(server, env=env) for _ in range(48)))

    with ModelServer(reply, api_key="key") as server:
        records = asyncio.run(step(server)) + asyncio.run(step(server))
    assert {(r.task, r.seed, r.reward) for r in records} == {(ROW["task"], ROW["seed"], 1)}
    assert len(made) == 48


@pytest.mark.parametrize(
    ("reply", "reward", "says"),
    [
        (after(2, OVERFLOW), 0.5, ""),
        (after(2, Raw(200, NO_ROOM)), 0.5, ""),
        (after(0, OVERFLOW), None, "first prompt does not fit"),
        (after(2, failure(503)), None, "503"),
    ],
)
def test_an_overflow_is_scored_and_the_trainers_failure_is_not(reply, reward, says):
    with ModelServer(reply) as server:
        record = asyncio.run(playing(server, retries=0))
    assert (record.reward, says in record.error) == (reward, True)


def test_no_probe_is_ever_sent_for_the_trainer_to_learn_from():
    seen = []

    def refuses(messages):
        seen.append(messages)
        return failure(400, "Conversation roles must alternate.")

    with ModelServer(adder, refuses=refuses) as server:
        assert asyncio.run(playing(server)).reward is None
    assert len(seen) == 1


@pytest.mark.parametrize(("requests", "reward"), [(0, None), (2, 0.5), (3, 0.5)])
def test_a_trainers_own_limit_scores_the_episode_as_it_stands(requests, reward):
    with ModelServer(after(2, failure(400, "rollout stopped"))) as server:
        record = asyncio.run(playing(server, should_stop=lambda: server.calls == requests))
    assert (record.reward, server.calls) == (reward, requests)


def test_a_cancelled_episode_sends_no_more_requests():
    asked, cancelled = threading.Event(), threading.Event()

    def reply(request):
        asked.set()
        cancelled.wait(60)
        return adder(request)

    async def cancel(server):
        task = asyncio.create_task(playing(server))
        await asyncio.to_thread(asked.wait, 60)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    with ModelServer(reply) as server:
        asyncio.run(cancel(server))
        threads = [thread for thread in threading.enumerate() if thread.name == "episode"]
        cancelled.set()
        for thread in threads:
            thread.join(60)
    assert (bool(threads), server.calls) == (True, 1)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"env_kwargs": {"count": 3}}, "for a task set"),
        ({"row": {"task": "t0"}}, "whole row"),
        ({"key": None}, "Check the API key"),
    ],
)
def test_a_mistake_that_every_episode_would_meet_raises(changes, says, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    with ModelServer(adder, api_key="key") as server, pytest.raises(UsageError, match=says):
        asyncio.run(playing(server, **changes))


def test_the_example_in_the_docs_plays_in_a_sandbox():
    exec(examples("docs/other-trainers.md")[1], names := {})
    with gym.make("HarnessScaled-ClawGym-v0", tasks="starter") as env:
        row = next(iter(Schedule(env, 1, 1)))
    with ModelServer(shell_user) as server:
        assert asyncio.run(names["reward_of"](row, server.url, None, server.model)) == 0
    assert server.calls >= 2
