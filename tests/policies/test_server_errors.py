"""Providers' published errors and refusals, replayed by a stand-in for a scripted policy."""

import json
import re
import threading
from contextlib import ExitStack, closing
from itertools import pairwise

import pytest

from harness_gym.policies import ModelError, OpenAIPolicy
from harness_gym.rollouts import ContextOverflow, Job, collect, read_records, run_episode
from harness_gym.rollouts.diagnostics import count_mishaps, mishaps_in_words
from harness_gym.rollouts.replays import first_difference, replay
from harness_space import UsageError, harness_set
from support.chat import block
from support.model_server import OVERFLOW, ModelServer, Raw, completion, failure
from support.playing import BASE
from support.scripted_models import adder
from support.tally import tally_env

TOO_LONG = {"code": "context_length_exceeded", "message": "Please reduce the length."}
WRITTEN = block("add_to_tally", {"amount": 20})


@pytest.fixture
def served():
    with ExitStack() as stack:

        def start(reply, model="scripted", listed="scripted", timeout=60, **options):
            server = stack.enter_context(ModelServer(reply, model=listed, **options))
            policy = OpenAIPolicy(model, server.url, "", backoff=0.001, timeout=timeout)
            return server, stack.enter_context(closing(policy))

        yield start


def on_third_request(fault):
    seen = []
    return lambda request: fault if (seen.append(request) or len(seen)) == 3 else adder(request)


def through_a_gateway(error, status=200):
    wrapped = {"code": 400, "message": "Provider returned error"}
    return Raw(status, {"error": {**wrapped, "metadata": {"raw": json.dumps({"error": error})}}})


@pytest.mark.parametrize(
    "fault",
    [
        Raw(400, {"error": TOO_LONG}),
        Raw(400, {"error": {"code": 400, "type": "exceed_context_size_error", "message": "No."}}),
        Raw(400, [{"error": {"message": "The input exceeds the maximum number of tokens."}}]),
        Raw(200, {"error": TOO_LONG}),
        Raw(200, {"choices": [{"error": TOO_LONG, "message": {"content": ""}}]}),
        through_a_gateway(TOO_LONG),
        through_a_gateway({"message": "prompt is too long: 210000 tokens"}, 400),
    ],
)
def test_an_overflow_is_known_by_its_code_wherever_it_stands(served, fault):
    server, policy = served(on_third_request(fault))
    record = run_episode(tally_env(), policy, harness=BASE)
    assert (record.score, record.end_reason, server.calls) == (0.5, "context_overflow", 3)
    assert count_mishaps(record)["overflows"] == 1


def test_a_full_shared_cache_costs_a_perfect_policy_nothing(served):
    _, policy = served(on_third_request(failure(500, "Context size has been exceeded.")))
    assert run_episode(tally_env(), policy, harness=BASE).score == 1


@pytest.mark.parametrize(
    "fault",
    [
        through_a_gateway({"message": "Unknown field."}),
        Raw(400, {"error": {"code": "unsupported_parameter", "message": "No context_length."}}),
    ],
)
def test_a_refusal_of_any_history_with_a_reply_in_it_is_unscored(served, fault):
    _, policy = served(adder, refuses=lambda messages: len(messages) > 2 and fault)
    record = run_episode(tally_env(), policy, harness=BASE)
    assert record.score is None and "answered 400" in record.error


def long_winded(request):
    return {**adder(request), "content": "Well, " * 500}


@pytest.mark.parametrize("status", [400, 413, 500])
@pytest.mark.parametrize(
    "dislikes",
    [
        lambda messages: len(json.dumps(messages)) > 5000,
        lambda messages: json.dumps(messages).count("Well, ") > 500,
    ],
)
def test_an_unlisted_refusal_of_what_the_policy_wrote_is_scored(served, status, dislikes):
    _, policy = served(long_winded, refuses=lambda m: dislikes(m) and failure(status, "Nope."))
    record = run_episode(tally_env(), policy, harness=BASE)
    assert (record.score, record.end_reason) == (0.5, "context_overflow")


def test_a_judge_s_long_prompt_is_an_overflow_in_any_words(served):
    _, judge = served(lambda request: failure(400, "Nope.") if len(str(request)) > 5000 else "1")
    with pytest.raises(ContextOverflow, match="Nope"):
        judge({"messages": [{"role": "user", "content": "x" * 9000}]})


@pytest.mark.parametrize("status", [400, 500, 503])
def test_a_task_that_is_always_refused_is_unscored(served, status):
    _, policy = served(lambda r: failure(status) if len(str(r["messages"])) > 120 else "Hi.")
    assert run_episode(tally_env(), policy, harness=BASE).score is None


def test_a_passing_refusal_is_not_blamed_on_the_policy_and_is_counted(served):
    _, policy = served(on_third_request(failure(400, "Nope.")))
    record = run_episode(tally_env(), policy, harness=BASE)
    assert (record.score, count_mishaps(record)["requests_resent"]) == (1, 1)


def test_a_reply_that_outlasts_the_timeout_is_cut_off_and_not_sampled_again(served):
    release, seen = threading.Event(), []

    def model(request):
        if (seen.append(request) or len(seen)) == 3:
            release.wait(30)
        return adder(request)

    env, (server, policy) = tally_env(max_turns=3), served(model, timeout=1)
    record = run_episode(env, policy, harness=BASE)
    release.set()
    assert (record.score, server.calls, record.steps[2].cut_off) == (0.5, 3, True)
    assert "replies timed out 1" in mishaps_in_words(count_mishaps(record))
    assert first_difference(record, replay(env, record)) == ""


def test_a_policy_whose_every_reply_outlasts_a_gateway_is_scored(served):
    _, policy = served(lambda request: failure(524))
    record = run_episode(tally_env(max_turns=2), policy, harness=BASE)
    counts = count_mishaps(record)
    assert (record.score, counts["replies_timed_out"], counts["requests_resent"]) == (0, 2, 12)


def strict_about_history(messages):
    for message in messages:
        calls = message.get("tool_calls", [])
        if not all(re.fullmatch(r"[\w-]{1,64}", c["function"]["name"], re.A) for c in calls):
            return failure(400, "Invalid 'function.name': string does not match pattern.")
        if message["role"] == "assistant" and not calls and not message["content"].strip():
            return failure(400, "the message with role 'assistant' must not be empty")


def ended(reason, **message):
    return Raw(200, {"choices": [{"message": message or None, "finish_reason": reason}]})


def calling(name):
    return [{"id": "c", "type": "function", "function": {"name": name, "arguments": "{}"}}]


@pytest.mark.parametrize(
    "reply",
    [
        *({"tool_calls": calling(name)} for name in ("functions.look", "look up", "é" * 99)),
        ended("length", content=""),
        ended("length"),
        ended("stop", content="\n", reasoning_content="Hm."),
        failure(400, "Could not finish the message: max_tokens or model output limit was reached."),
    ],
)
def test_play_goes_on_after_a_reply_that_the_server_would_not_take_back(served, reply):
    _, policy = served(on_third_request(reply), refuses=strict_about_history)
    record = run_episode(tally_env(), policy, harness=BASE)
    assert (record.score, count_mishaps(record)["requests_resent"]) == (1, 0)
    assert record.steps[2].calls[0].status != "ok"


@pytest.mark.parametrize(
    "reply",
    [
        *(ended(why, content="The total is") for why in ("content_filter", "sensitive", "SAFETY")),
        ended("content_filter: RECITATION"),
        ended("content_filter", tool_calls=calling("add_to_tally")),
        failure(400, "Output data may contain inappropriate content."),
        Raw(400, {"error": {"code": "content_filter", "message": "The prompt was filtered."}}),
    ],
)
def test_a_filtered_reply_is_never_an_answer_and_is_named(served, reply):
    env = tally_env(max_turns=3)
    record = run_episode(env, served(on_third_request(reply))[1], harness=BASE)
    assert (record.score, record.end_reason) == (0.5, "max_turns")
    assert [call.status for call in record.steps[2].calls] == ["format_error"]
    assert mishaps_in_words(count_mishaps(record)) == "Went wrong: replies filtered 1."
    assert first_difference(record, replay(env, record)) == ""


def test_a_filtered_choice_from_the_user_s_own_client_is_no_answer():
    env = tally_env()
    env.reset(options={"harness": BASE})
    assert not env.step({"message": {"content": "The"}, "finish_reason": "content_filter"})[2]


GROQ = {"code": "tool_use_failed", "message": "Failed to call.", "failed_generation": WRITTEN}
GEMINI = {"message": {"role": "assistant"}, "finish_reason": "MALFORMED_FUNCTION_CALL"}


@pytest.mark.parametrize(
    ("fault", "kept"),
    [
        (Raw(400, {"error": GROQ}), WRITTEN),
        (through_a_gateway(GROQ), WRITTEN),
        (failure(500, "error parsing tool call: raw='{context size', err=EOF"), "{context size"),
        (Raw(500, {"error": "error parsing tool call: invalid character"}), "(a tool call)"),
        (Raw(200, {"choices": [GEMINI]}), ""),
    ],
)
def test_a_call_that_the_server_could_not_parse_is_the_policy_s_format_error(served, fault, kept):
    env = tally_env(max_turns=3)
    server, policy = served(on_third_request(fault))
    record = run_episode(env, policy, harness=BASE)
    assert (record.score, record.end_reason, server.calls) == (0.5, "max_turns", 3)
    last = record.steps[-1]
    assert (last.reply["content"], [log.status for log in last.calls]) == (kept, ["format_error"])
    assert count_mishaps(record)["unread_calls"] == 1
    assert first_difference(record, replay(env, record)) == ""


def test_an_overflow_on_the_first_prompt_is_the_user_s_mistake_and_leaves_no_score(
    served, tmp_path
):
    _, policy = served(lambda request: OVERFLOW)
    with pytest.raises(UsageError, match=r"first prompt of t0 under S0T0O0C0W0.*4096.*larger"):
        list(collect(tally_env, policy, [Job("t0", BASE, 0)], out=tmp_path / "out.jsonl"))
    assert not list(read_records(tmp_path / "out.jsonl"))


@pytest.mark.parametrize("reason", ["length", "model_length", "model_context_window_exceeded"])
def test_a_server_s_word_that_a_reply_was_cut_reaches_the_env(served, reason):
    cut = completion("The total is")
    cut["choices"][0]["finish_reason"] = reason
    record = run_episode(tally_env(), served(on_third_request(Raw(200, cut)))[1], harness=BASE)
    assert (record.score, [step.cut_off for step in record.steps].index(True)) == (1, 2)


def refusing(*orders, status=400):
    def refuses(messages):
        for pair in pairwise(["start", *(message["role"] for message in messages)]):
            if pair in orders:
                return failure(status, "Unexpected role '{1}' after role '{0}'".format(*pair))

    return refuses


USER_AFTER_TOOL, TWO_USERS, SYSTEM = ("tool", "user"), ("user", "user"), ("start", "system")


@pytest.mark.parametrize(
    ("refuses", "bridges"),
    [
        (refusing(USER_AFTER_TOOL), ["user_after_tool"]),
        (refusing(TWO_USERS, status=500), ["user_after_user"]),
        (refusing(SYSTEM), ["system"]),
        (
            refusing(SYSTEM, TWO_USERS, USER_AFTER_TOOL),
            ["system", "user_after_tool", "user_after_user"],
        ),
    ],
)
def test_a_refused_order_of_roles_is_bridged_under_every_harness(served, refuses, bridges):
    env, sent = tally_env(), []

    def model(request):
        sent.append("".join(message["content"] for message in request["messages"]))
        episode = env.episode
        if episode.dialogue.phase != "act" or episode.world.unwrapped.total == 20:
            return "All is well."
        return env.action_for("add_to_tally", amount=2)

    _, policy = served(model, refuses=refuses)
    with pytest.warns(UserWarning, match="refuses some orders of roles"):
        policy.check()
    for harness in harness_set("train"):
        sent.clear()
        record = run_episode(env, policy, harness=harness.name)
        assert (record.score, record.steps[0].sampling["bridges"]) == (1, bridges)
        for prompt, text in zip(record.prompts(), sent, strict=True):
            assert all(message["content"] in text for message in prompt)


def test_a_policy_that_was_never_checked_finds_the_bridge_when_it_is_refused(served):
    _, policy = served(lambda request: adder(request, 2), refuses=refusing(USER_AFTER_TOOL))
    with pytest.warns(UserWarning, match="refuses some orders of roles"):
        assert run_episode(tally_env(), policy, harness="S0T0O0C0W2").score == 1


def test_a_refusal_that_no_bridge_mends_is_reported_as_it_came(served):
    _, policy = served(adder, refuses=lambda messages: failure(400, "Bad role."))
    with pytest.raises(ModelError, match="Bad role"):
        policy({"messages": [{"role": "user", "content": "Hello."}]})


def test_a_name_is_checked_against_the_list_where_the_server_answers_to_any(served):
    any_name = {"listed": "/models/smol-135M.gguf", "other_names": lambda name: True}
    with pytest.raises(UsageError, match=r"answers to any name.*smol-135M\.gguf"):
        served(adder, "smol-153M.gguf", **any_name)[1].check()
    served(adder, "smol-135M", **any_name)[1].check()
    served(adder, "latest", other_names=lambda name: name == "latest")[1].check()
