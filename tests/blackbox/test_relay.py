import http.client
import json
import socket
import threading
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_gym.envs.agents.dialects import DIALECTS
from harness_gym.envs.agents.relay import MAX_REQUEST_BYTES, Relay
from harness_gym.envs.agents.request_tree import Recorder
from harness_gym.policies.server_errors import read_complaint
from harness_gym.rollouts import Sampled
from support.chat import call

CHAT, MESSAGES = "/v1/chat/completions", "/v1/messages"
HELLO = {"messages": [{"role": "user", "content": "Hello"}]}
USAGE = {"usage": {"prompt_tokens": 11, "completion_tokens": 3}}
REPLY = Sampled(call("bash", {"command": "ls"}, "Looking."), USAGE)


@pytest.fixture
def post(tmp_path):
    """Posts to a relay whose policy always gives REPLY, unless it is told to overflow."""
    path = str(tmp_path / "s")
    recorder = Recorder(True, 10_000)

    def answer():
        while exchange := relay.next(60):
            if exchange.observation["messages"][0]["content"] == "overflow":
                exchange.overflow()
            else:
                exchange.answer(recorder.add(exchange.observation, REPLY, exchange.size))

    def send(route, body, **headers):
        with closing(http.client.HTTPConnection("relay")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(path)
            data = json.dumps(body) if isinstance(body, dict) else body
            connection.request("POST", route, data, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    with closing(Relay(path)) as relay, socket.socket(socket.AF_UNIX) as lifeline:
        lifeline.connect(path)
        threading.Thread(target=answer, daemon=True).start()
        yield send
        relay.wake()


def events(stream):
    lines = [line for line in stream.split("\n") if line.startswith("data: {")]
    return [json.loads(line.removeprefix("data: ")) for line in lines]


def test_chat_replies_fit_openais_own_types(post):
    from openai.types.chat import ChatCompletion, ChatCompletionChunk

    whole = ChatCompletion.model_validate_json(post(CHAT, HELLO)[1])
    assert whole.choices[0].message.tool_calls[0].function.arguments == '{"command": "ls"}'
    assert (whole.choices[0].finish_reason, whole.usage.total_tokens) == ("tool_calls", 14)
    stream = post(CHAT, {**HELLO, "stream": True})[1]
    first, last = map(ChatCompletionChunk.model_validate, events(stream))
    assert first.choices[0].delta.tool_calls[0].id == "call00002"
    assert last.usage.prompt_tokens == 11 and stream.endswith("data: [DONE]\n\n")


def test_messages_replies_are_the_same_streamed_or_not(post):
    whole = json.loads(post(f"{MESSAGES}?beta=true", HELLO)[1])
    use = {"type": "tool_use", "id": "call00001", "name": "bash", "input": {"command": "ls"}}
    assert whole["content"] == [{"type": "text", "text": "Looking."}, use]
    assert whole["usage"] == {"input_tokens": 11, "output_tokens": 3}
    stream = events(post(MESSAGES, {**HELLO, "stream": True})[1])
    block = ["content_block_start", "content_block_delta", "content_block_stop"]
    kinds = ["message_start", *block, *block, "message_delta", "message_stop"]
    assert [event["type"] for event in stream] == kinds
    assert stream[2]["delta"]["text"] == "Looking."
    assert json.loads(stream[5]["delta"]["partial_json"]) == use["input"]
    assert stream[7]["delta"]["stop_reason"] == whole["stop_reason"] == "tool_use"


def test_both_protocols_give_one_observation():
    schema = {"type": "object", "properties": {"command": {"type": "string"}}}
    tool = {"name": "bash", "description": "Runs."}
    expected = {
        "messages": [
            {"role": "system", "content": "Be\nbrief."},
            {"role": "user", "content": "Go."},
            call("bash", {"command": "ls"}, "Looking."),
            {"role": "tool", "content": "a.txt", "tool_call_id": "call_1"},
            {"role": "user", "content": "Hurry."},
        ],
        "tools": [{"type": "function", "function": {**tool, "parameters": schema}}],
    }
    parts = [{"type": "text", "text": text, "cache_control": {}} for text in ("Be", "brief.")]
    late = {"role": "system", "content": "Hurry."}
    chat = {
        "messages": [{"role": "developer", "content": parts}, *expected["messages"][1:4], late],
        "tools": [*expected["tools"], {"type": "web_search"}],
    }
    said = [
        {"type": "redacted_thinking", "data": "SG0u"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "call_1", "name": "bash", "input": {"command": "ls"}},
    ]
    result = {"type": "tool_result", "tool_use_id": "call_1", "content": "a.txt"}
    anthropic = {
        "system": parts,
        "messages": [
            {"role": "user", "content": "Go."},
            {"role": "assistant", "content": said},
            {"role": "user", "content": [result]},
            late,
        ],
        "tools": [{**tool, "input_schema": schema}, {"name": "web_search"}],
    }
    assert DIALECTS[CHAT].read(chat) == DIALECTS[MESSAGES].read(anthropic) == expected


@pytest.mark.parametrize("route", DIALECTS)
def test_bad_requests_are_refused_and_the_relay_goes_on(post, route):
    for body in ("", "[]", '{"messages": []}', "[" * 100_000, '{"messages": NaN}', b"\xff"):
        assert post(route, body)[0] == 400
    assert post(route, "", **{"Content-Length": str(MAX_REQUEST_BYTES + 1)})[0] == 413
    assert post("/v1/responses", HELLO)[0] == 404
    status, text = post(route, {"messages": [{"role": "user", "content": "overflow"}]})
    assert (status, read_complaint(status, text).meaning) == (400, "overflow")
    assert post(route, {"messages": [{"role": "user", "content": "cut \ud83d"}]})[0] == 200
    assert (
        post(route, iter([b'{"messages": ', json.dumps(HELLO["messages"]).encode(), b"}"]))[0]
        == 200
    )


def test_titles_are_no_turns_and_a_changed_history_starts_a_segment():
    recorder = Recorder(True, 1000)
    a, b, c = ({"role": "user", "content": text} for text in "abc")
    for messages, tools in (([a], [{}]), ([a, b], [{}]), ([a, c], [{}]), ([b], [])):
        recorder.add({"messages": messages, "tools": tools}, messages[-1]["content"], 40)
    shape = [(step.phase, step.segment, step.kept) for step in recorder.steps]
    assert shape == [("act", 0, 0), ("act", 0, 1), ("act", 1, 1), ("summarize", 2, 0)]
    assert (recorder.turns, recorder.final_message) == (3, "c")


FIELDS = "role content type text tool_calls function name id input source image_url"
KINDS = "user assistant tool tool_use tool_result image"
WORDS = st.sampled_from(f"{FIELDS} {KINDS}".split())
VALUES = st.recursive(
    WORDS | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


@given(st.sampled_from(list(DIALECTS)), st.sampled_from(["user", "assistant"]), VALUES, VALUES)
def test_any_request_is_refused_or_can_be_recorded(route, role, content, action):
    try:
        observation = DIALECTS[route].read({"messages": [{"role": role, "content": content}]})
    except ValueError:
        observation = DIALECTS[route].read(HELLO)
    recorder = Recorder(True, 10_000)
    assert list(DIALECTS[route].stream(recorder.add(observation, action, 1)))
    assert len(recorder.steps_for_grader()) == 1


SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


@pytest.mark.parametrize("route", [CHAT, MESSAGES])
@pytest.mark.parametrize("form", ["reasoning", "reasoning_content", "inline"])
@pytest.mark.parametrize("is_echoed", [True, False])
def test_reasoning_and_its_signature_come_back_to_the_model(route, form, is_echoed):
    dialect, recorder = DIALECTS[route], Recorder(True, 10_000)
    hello = {"role": "user", "content": "Hello"}
    said = {"content": "<think>Hm.</think>Looking."} if form == "inline" else {form: "Hm."}
    reply = {**call("bash", {"command": "ls"}, "Looking."), **said}
    reply["tool_calls"][0] |= SIGNED
    whole = dialect.whole(recorder.add({"messages": [hello], "tools": []}, reply, 1))
    if route == CHAT:
        sent = whole["choices"][0]["message"]
        assert (sent["reasoning_content"], sent["content"]) == ("Hm.", "Looking.")
        echo = sent if is_echoed else {key: sent[key] for key in ("role", "content", "tool_calls")}
    else:
        assert [block["type"] for block in whole["content"]] == ["thinking", "text", "tool_use"]
        echo = {"role": "assistant", "content": whole["content"][not is_echoed :]}
    seen = recorder.restored(dialect.read({"messages": [hello, echo]}))["messages"][1]
    assert seen == recorder.steps[0].reply
    assert seen["reasoning_content" if form == "inline" else form] == "Hm."
    assert seen["tool_calls"][0]["extra_content"] == SIGNED["extra_content"]
