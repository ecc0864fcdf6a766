"""What a server's `usage` shows. The servers are stand-ins, and the policies scripted."""

import json
from contextlib import closing, contextmanager

import pytest

from harness_gym.policies import OpenAIPolicy
from harness_gym.rollouts import ContextOverflow, Sampled, run_episode
from harness_gym.rollouts.usage import usage_of_reply
from harness_space import UsageError
from support.model_server import ModelServer, Raw, completion
from support.playing import BASE
from support.scripted_models import adder
from support.tally import tally_env


@contextmanager
def answering(answer, suffix=""):
    with ModelServer(None) as server:
        server.answer = lambda path, _, body: Raw(200, answer(json.loads(body or "{}"), path))
        with closing(OpenAIPolicy(server.model, server.url + suffix)) as policy:
            yield policy


def counting(count, reply=lambda request: "Done."):
    return answering(lambda request, _: completion(reply(request), count(request)))


def whole(request):
    return len(json.dumps([request["messages"], request.get("tools")])) // 4


def saying(*texts):
    roles = ["user", "assistant"] * len(texts)
    return {"messages": [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)]}


@pytest.mark.parametrize("path", ["", "/", "/chat/completions"])
def test_the_query_of_a_base_url_stays_last(path):
    with answering(lambda _, asked: completion(asked), f"{path}?api-version=2024-10-21") as policy:
        said = policy(saying("Hi.")).action["content"]
    assert said == "/v1/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize(("total", "charged"), [(4105, 4105), (105, 105), (0, 105), (None, 105)])
def test_reasoning_that_only_the_total_counts_is_charged(total, charged):
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": total}
    prompt = saying("Hi.")
    with answering(lambda *_: {**completion("Hi."), "usage": usage}) as policy:
        for answer in (policy(prompt), Sampled("Hi.", {"usage": usage})):
            assert usage_of_reply(prompt, answer).total == charged


@pytest.mark.parametrize("window", [500, 511])
def test_an_episode_overflows_where_a_server_begins_to_cut_its_prompts(window):
    def reply(request):
        return adder(request, 1) if "tools" in request else "ready"

    with counting(lambda request: min(whole(request), window), reply) as policy:
        record = run_episode(tally_env(), policy, harness=BASE)
    assert (record.score, record.end_reason) == (len(record.steps) / 20, "context_overflow")
    counts = [step.sampling["usage"]["prompt_tokens"] for step in record.steps]
    assert counts and counts.count(window) <= 1


def test_a_first_prompt_that_is_cut_stops_the_run_with_that_cause():
    with counting(lambda request: min(whole(request), 300)) as policy:
        policy(saying("word " * 100))
        with pytest.raises(ContextOverflow, match="cut the prompt to 300 tokens"):
            policy(saying("word " * 250))
        with pytest.raises(UsageError, match=r"does not fit .* cut the prompt to 300 tokens"):
            run_episode(tally_env(), policy, harness="S1T2O0C0W0")


def test_a_server_that_drops_the_oldest_messages_is_found():
    server = counting(lambda request: whole({"messages": request["messages"][-2:]}))
    with server as policy, pytest.raises(ContextOverflow):
        policy(saying("task " * 400, "So.", "result " * 100))


@pytest.mark.parametrize(
    "count", [lambda r: whole(r) // 2, lambda r: 100], ids=["thrifty", "fixed"]
)
def test_a_low_count_alone_is_no_overflow_and_costs_few_requests(count):
    sent = []
    with counting(count, lambda request: sent.append(1) or "Done.") as policy:
        for _ in range(10):
            assert policy(saying("word " * 400)).action["content"] == "Done."
    assert len(sent) <= 12
