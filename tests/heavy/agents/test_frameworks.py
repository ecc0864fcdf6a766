"""Agents in real frameworks, unchanged, against scripted models."""

import asyncio
import inspect
import json
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import pytest

import harness_gym
from harness_gym.rollouts import run_episode
from support.agent_checks import (
    BASE,
    assert_same_requests,
    described,
    number_in_results,
    outcome,
    reader,
    served,
)
from support.chat import tool_names
from support.plain_server import plain_server

pytestmark = pytest.mark.heavy
TASK = {"id": "a1", "prompt": "I do not want order A1 after all."}
paid = partial(number_in_results, r"paid (\d+) cents")
LOOK_UP = described("what was paid", {"order's number": "A1"})
REFUND = described("Pays money back", {"order's number": "A1", "How much": paid})
SCRIPTS = {
    "openai_agents": (described("unwanted orders"), LOOK_UP, REFUND, json.dumps({"cents": 1250})),
    "pydantic_ai": (
        LOOK_UP,
        REFUND,
        described("Closes the case", {"How much": 1}),
        described("Closes the case", {"How much": paid}),
    ),
    "langgraph": (LOOK_UP, REFUND, "1250"),
}


def setup(task):
    return {"orders": {"A1": 1250}, "refunds": []}


def score(task, state, answer):
    return state["refunds"] == [["A1", 1250]] and answer == "1250"


@pytest.fixture(scope="module", params=SCRIPTS)
def agent(request):
    name, steps = request.param, SCRIPTS[request.param]
    answer = pytest.importorskip(f"support.framework_agents.{name}").answer

    def run(task, state, model):
        return answer(task["prompt"], state, model.base_url, model.api_key, model.name)

    env_id = harness_gym.register_agent(name, [TASK], run, setup=setup, score=score)

    with gym.make(env_id) as env:
        record, requests, replies = served(env, reader(*steps), harness=BASE)
    assert outcome(record) == (1, "answer", len(steps), ""), record.detail
    return SimpleNamespace(**locals())


def test_at_the_base_the_model_gets_what_it_gets_without_us(agent, make):
    with plain_server(agent.replies) as server:
        url = f"http://127.0.0.1:{server.server_address[1]}/v1"
        answer = agent.answer(TASK["prompt"], setup(TASK), url, "key", "policy")
        assert (asyncio.run(answer) if inspect.iscoroutine(answer) else answer) == "1250"
    assert_same_requests(agent.requests, server)
    for harness in ("S1T0O0", "S0T1O0", "S0T0O1"):
        _, varied, _ = served(make(agent.env_id), reader(*agent.steps), harness=harness)
        with pytest.raises(AssertionError):
            assert_same_requests(varied, server)


def test_what_the_agent_asks_of_a_reply_reaches_the_model_and_its_own_loop_runs(agent):
    first, *_, last = agent.requests
    if agent.name == "openai_agents":
        assert tool_names(first) == ["transfer_to_refunds"] and "response_format" not in first
        assert list(last["response_format"]["json_schema"]["schema"]["properties"]) == ["cents"]
    elif agent.name == "pydantic_ai":
        assert first["tool_choice"] == "required"
        assert "does not match the refunds" in last["messages"][-1]["content"]
    else:
        assert first["tool_choice"] == {"type": "function", "function": {"name": "look_up_order"}}
        assert "tool_choice" not in last


@pytest.mark.parametrize("kind", ["Scaled", "Randomized", "Unseen"])
def test_a_model_that_reads_descriptions_scores_the_same_under_every_harness(agent, make, kind):
    def model(observation):
        reply = reader(*agent.steps)(observation)
        if isinstance(forced := observation.get("tool_choice"), dict):
            assert forced["function"]["name"] == reply["tool_calls"][0]["function"]["name"]
        return reply

    env = make(f"Harness{kind}-{agent.name}-v0", **{"harnesses": "all"} if kind == "Scaled" else {})
    for seed, harness in enumerate(map(str, env.unwrapped.harnesses)):
        record = run_episode(env, model, harness=harness, seed=seed)
        assert outcome(record) == outcome(agent.record), (harness, record.detail)


def test_a_model_that_remembers_names_falls_under_unseen_ones(agent, make):
    model = reader(*(lambda _, reply=reply: reply for reply in agent.replies), "Done.")
    assert run_episode(make(agent.env_id), model, harness=BASE).score == 1
    env = make(f"HarnessUnseen-{agent.name}-v0")
    scores = {h: run_episode(env, model, harness=str(h)).score for h in env.unwrapped.harnesses}
    assert set(scores.values()) == {0}, scores
