import json
import pickle
import threading
import time
from contextlib import ExitStack, closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_gym.cli.model_flags import ModelFlags
from harness_gym.policies import ModelError, OpenAIPolicy
from harness_gym.policies.completions import BadCompletion, read_completion
from harness_gym.rollouts import ContextOverflow, Job, collect, run_episode
from harness_space import UsageError
from support import model_server as faults
from support.model_server import ModelServer, Raw, completion, failure
from support.playing import BASE
from support.scripted_models import adder
from support.tally import tally_env

PROMPT = {"messages": [{"role": "user", "content": "Hello."}]}
KEY = "sk-made-up-0123456789"


@pytest.fixture
def served():
    """Starts a server, and returns it with a policy that talks to it."""
    with ExitStack() as stack:

        def start(reply, server=None, **arguments):
            server = stack.enter_context(ModelServer(reply, **(server or {})))
            given = {"model": server.model, "base_url": server.url, "backoff": 0.001}
            policy = OpenAIPolicy(**{**given, **arguments})
            stack.callback(policy.close)
            return server, policy

        yield start


def in_turn(*replies):
    left = list(replies)
    return lambda request: left.pop(0)


def test_a_plain_prompt_is_sent_without_tools_and_with_the_sampling_settings(served):
    _, policy = served(json.dumps, temperature=0, max_tokens=9, extra_body={"top_k": 3})
    sampled = policy({**PROMPT, "tools": []})
    sent = {"model": "scripted", **PROMPT, "temperature": 0, "max_tokens": 9, "top_k": 3}
    assert json.loads(sampled.action["content"]) == sent
    assert sampled.sampling["finish_reason"] == "stop"
    assert min(sampled.sampling["usage"].values()) > 0


def test_the_server_sees_exactly_the_recorded_prompts(served):
    seen = []
    _, policy = served(lambda request: seen.append(request) or adder(request, 2))
    record = run_episode(tally_env(), policy, task="t0", harness="S2T2O2C2W2", seed=0)
    assert record.score == 1
    assert [request["messages"] for request in seen] == list(record.prompts())
    assert all(request["tools"] == record.tools for request in seen)


@pytest.mark.parametrize(
    "fault",
    [
        failure(429, "Too many tokens for your context window quota."),
        failure(500),
        failure(500, "Context size has been exceeded."),
        Raw(200, {"error": {"code": 502, "message": "Provider returned error"}}),
        Raw(413, {"error": {"code": "rate_limit_exceeded", "message": "Over your context limit."}}),
        Raw(502, b"<html>Bad gateway</html>"),
        faults.DROPPED,
        faults.EMPTY,
        faults.HALF,
        Raw(200, b'{"choices": [{"message": {"content": "Do'),
        Raw(200, {"choices": []}),
        Raw(200, {"error": {"message": "upstream failed"}}),
        *(
            Raw(200, {"choices": [{"message": {"content": "Do"}, "finish_reason": reason}]})
            for reason in ("abort", "insufficient_system_resource", "network_error")
        ),
        failure(429, "Too many tokens, please wait before trying again."),
        failure(500, "Too many tokens, please wait before trying again."),
    ],
)
def test_a_fault_is_retried_and_never_taken_for_a_reply(served, fault):
    server, policy = served(in_turn(fault, fault, "Hi.", fault, fault, fault), retries=2)
    sampled = policy(PROMPT)
    assert (sampled.action["content"], sampled.sampling["resends"]) == ("Hi.", 2)
    record = run_episode(tally_env(), policy, harness=BASE)
    assert (record.score, record.steps, server.calls) == (None, [], 6)
    assert "ModelError" in record.error


def test_a_redirect_is_followed_and_a_closed_connection_costs_no_retry(served):
    target, _ = served(lambda request: "Hi.")
    server, policy = served(lambda request: "Hello.", retries=0)
    policy(PROMPT)
    server.stop()
    server.reply = lambda request: Raw(307, b"", {"Location": f"{target.url}/chat/completions"})
    server.start()
    assert policy(PROMPT).action["content"] == "Hi."


def test_a_query_stays_last_and_a_login_is_sent(served):
    server, _ = served(lambda request: "unused")
    server.answer = lambda path, authorization, _: Raw(200, completion(f"{path} {authorization}"))
    url = server.url.replace("//", "//ann:p%40ss@") + "/?api-version=2024-10-21"
    said = OpenAIPolicy(server.model, url)(PROMPT).action["content"]
    assert said == "/v1/chat/completions?api-version=2024-10-21 Basic YW5uOnBAc3M="


def test_a_proxy_is_used(served, monkeypatch):
    server, _ = served(lambda request: "Hi.")
    proxy, _ = served(lambda request: "unused")
    proxy.answer = lambda path, *_: Raw(200, completion(path))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    with closing(OpenAIPolicy(server.model, server.url)) as policy:
        assert policy(PROMPT).action["content"] == f"{server.url}/chat/completions"


def test_a_bad_request_is_not_retried(served):
    server, policy = served(lambda request: failure(400, "Unknown field."))
    with pytest.raises(ModelError, match="400: Unknown field"):
        policy(PROMPT)
    assert server.calls == 2  # The second is the shorter prompt.


def test_retry_after_is_obeyed(served):
    _, policy = served(in_turn(failure(429, Retry_After="0.3"), "Hi."))
    started = time.monotonic()
    policy(PROMPT)
    assert time.monotonic() - started >= 0.3


def test_a_silent_server_times_out(served):
    release = threading.Event()
    silent = {"refuses": lambda messages: release.wait(30) and None}
    _, policy = served(lambda request: "Late.", silent, timeout=0.05, retries=1)
    with pytest.raises(ModelError, match="did not answer within"):
        policy(PROMPT)
    release.set()


def test_a_model_that_says_nothing_is_scored(served):
    _, policy = served(lambda request: {"role": "assistant", "content": None, "tool_calls": []})
    record = run_episode(tally_env(), policy, harness=BASE)
    assert (record.score, record.end_reason) == (0, "answer")


@pytest.mark.parametrize(
    ("status", "complaint"),
    [
        (400, "This model's maximum context length is 8192 tokens. However, you requested 9000."),
        (400, "The input (9000 tokens) is longer than the model's context length (8192 tokens)."),
        (400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192."),
        (400, "request (9000 tokens) exceeds the available context size (8192 tokens)"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum"),
        (400, "max_tokens must be at least 1, got -186."),
        (400, "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000"),
        (400, "Range of input length should be [1, 30720]"),
        (400, "Invalid request: Your request exceeded model token limit: 262144"),
        (400, "This model's maximum prompt length is 131072 but the request contains 140000."),
        (400, "Prompt exceeds max length"),
        (400, "Input length 9000 exceeds maximum input length 8192"),
        (400, "Please reduce the length of the messages or completion."),
        (400, "too many tokens: size limit exceeded by 11326 tokens"),
    ],
)
def test_an_overflow_ends_and_scores_the_episode(served, status, complaint):
    def model(request):
        return adder(request) if len(request["messages"]) < 6 else failure(status, complaint)

    server, policy = served(model)
    record = run_episode(tally_env(), policy, harness=BASE)
    assert (record.score, record.end_reason, server.calls) == (0.5, "context_overflow", 3)


@pytest.mark.parametrize("arguments", ['{"amount": ', "[1]", '{"a": NaN}', '{"a": "\\ud800"}'])
def test_bad_arguments_are_no_way_out_on_a_server_that_parses_the_history(served, arguments):
    def model(request):
        for message in request["messages"]:
            for call in message.get("tool_calls", []):
                parsed = dict(json.loads(call["function"]["arguments"]))
                json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
        reply = adder(request)
        if len(request["messages"]) == 2:
            reply["tool_calls"][0]["function"]["arguments"] = arguments
        return reply

    record = run_episode(tally_env(), served(model, retries=0)[1], harness=BASE)
    assert record.score == 1
    assert record.steps[0].reply["tool_calls"][0]["function"]["arguments"] == arguments


def test_max_tokens_is_renamed_for_a_server_that_asks(served):
    def model(request):
        if "max_tokens" in request:
            return failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        return str(request["max_completion_tokens"])

    server, policy = served(model, max_tokens=7)
    assert [policy(PROMPT).action["content"] for _ in range(2)] == ["7", "7"]
    assert server.calls == 3


def test_token_ids_are_kept(served):
    def model(request):
        assert request["return_token_ids"]
        body = {**completion("Hi."), "prompt_token_ids": [1, 2]}
        tokens = [{"logprob": -0.5}, {"logprob": 0}]
        body["choices"][0] |= {"token_ids": [3, 4], "logprobs": {"content": tokens}}
        return Raw(200, body)

    sampling = served(model, token_ids=True)[1](PROMPT).sampling
    kept = [sampling[key] for key in ("prompt_ids", "completion_ids", "logprobs")]
    assert kept == [[1, 2], [3, 4], [-0.5, 0]]


def test_check_names_the_mistake(served):
    server, policy = served(adder, {"api_key": KEY}, api_key=KEY)
    policy.check()
    mistakes = {
        "Check the API key": ("scripted", server.url, "sk-another-key"),
        "Did you mean 'scripted'": ("scriptd", server.url, KEY),
        "most end in /v1": ("scripted", server.url.removesuffix("/v1"), KEY),
    }
    for fix, arguments in mistakes.items():
        with pytest.raises(UsageError, match=fix) as caught:
            OpenAIPolicy(*arguments).check()
        assert arguments[2] not in str(caught.value)
    server.stop()
    with pytest.raises(UsageError, match="Check that the server is running"):
        policy.check()
    assert server.calls == 0


def test_check_notices_a_template_that_ignores_tools(served):
    served(adder)[1].check()
    _, policy = served(adder, {"shows_tools": False})
    policy.check(tools=False)
    with pytest.raises(UsageError, match=r"never sees its tools.*--chat-template"):
        policy.check()


def test_no_key_is_ever_written(served, tmp_path):
    _, policy = served(
        in_turn("Done.", failure(500, f"Bad luck, {KEY}.")),
        api_key=KEY,
        extra_body={"api_key": KEY, "headers": {"Authorization": KEY}},
        retries=0,
    )
    out = tmp_path / "episodes.jsonl"
    list(collect(tally_env, policy, [Job("t0", BASE, 0)] * 2, out=out, concurrency=1))
    assert "Bad luck, [key]" in out.read_text()
    assert KEY not in out.read_text()


def test_a_used_policy_can_be_pickled(served):
    _, policy = served(lambda request: "Hi.")
    assert pickle.loads(pickle.dumps((policy(PROMPT), policy)))[1](PROMPT) == policy(PROMPT)


def test_the_key_comes_from_the_named_variable(served, monkeypatch):
    server, _ = served(lambda request: "Hi.", {"api_key": KEY})
    with pytest.raises(UsageError, match="is not set"):
        ModelFlags(model=server.model, base_url=server.url, api_key_env="TEST_MODEL_KEY").policy()
    monkeypatch.setenv("TEST_MODEL_KEY", f"{KEY}\r\n")
    policy = ModelFlags(
        model=server.model, base_url=f"{server.url}/chat/completions", api_key_env="TEST_MODEL_KEY"
    ).policy()
    assert policy(PROMPT).action["content"] == "Hi."


@pytest.mark.parametrize("url", ["127.0.0.1:8000", "http://", "http://127.0.0.1:port", "http://["])
def test_a_malformed_url_is_refused(url):
    with pytest.raises(UsageError, match="must look like"):
        OpenAIPolicy("scripted", url)


def test_an_overflow_is_not_a_model_error(served):
    with pytest.raises(ContextOverflow):
        served(lambda request: faults.OVERFLOW)[1](PROMPT)


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["content", "logprob", "prompt_tokens"]), inner)
    ),
    max_leaves=4,
)


@given(ANY_JSON, ANY_JSON, ANY_JSON)
def test_any_body_gives_storable_data_or_is_refused(message, extra, usage):
    choice = {"message": message, "logprobs": extra, "token_ids": extra, "finish_reason": extra}
    body = {"choices": [choice], "usage": usage, "prompt_token_ids": usage, "error": extra}
    try:
        sampling = read_completion(json.dumps(body)).sampling
    except BadCompletion:
        assert not isinstance(message, dict) or not message or extra
    else:
        assert json.loads(json.dumps(sampling, allow_nan=False)) == sampling
