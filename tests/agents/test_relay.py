import http.client
import json
import threading
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_gym.envs.agents.dialects import Answer, new_dialects
from harness_gym.envs.agents.relay import MAX_REQUEST_BYTES, Relay
from harness_gym.envs.agents.replies import for_agent, with_real_calls
from harness_gym.envs.agents.request_tree import RequestTree
from harness_gym.policies.server_errors import read_complaint
from harness_space.parsing.reply import read_reply
from support.chat import call

CHAT, MESSAGES = "/v1/chat/completions", "/v1/messages"
HI = {"role": "user", "content": "Hello"}
HELLO = {"messages": [HI]}


def answer_of(reply):
    return Answer("reply1", for_agent(reply), False, 1, 1)


@pytest.fixture
def post():
    """Posts to a relay that always answers, unless it is told to overflow."""

    def answer():
        while exchange := relay.next(60):
            if exchange.observation["messages"][0]["content"] == "overflow":
                exchange.refuse(is_overflow=True)
            else:
                exchange.answer(answer_of({"content": "Hi."}))

    def send(route, body, key="sk-1", **headers):
        with closing(http.client.HTTPConnection(relay.url.removeprefix("http://"))) as connection:
            data = json.dumps(body) if isinstance(body, dict) else body
            connection.request("POST", route, data, {"x-api-key": key, **headers})
            response = connection.getresponse()
            return response.status, response.read().decode()

    with closing(Relay("sk-1")) as relay:
        assert relay.url.startswith("http://127.0.0.1:")
        threading.Thread(target=answer, daemon=True).start()
        yield send


@pytest.mark.parametrize("route", [CHAT, MESSAGES, f"/v1{MESSAGES}?beta=true"])
def test_bad_requests_are_refused_and_the_relay_goes_on(post, route):
    for body in ("", "[]", '{"messages": []}', "[" * 100_000, '{"messages": NaN}', b"\xff"):
        assert post(route, body)[0] == 400
    assert post(route, "", **{"Content-Length": str(MAX_REQUEST_BYTES + 1)})[0] == 413
    deep = json.dumps({"messages": [{**HI, "more": 0}]}).replace("0", "[" * 600 + "]" * 600)
    assert "too deeply" in post(route, deep)[1]
    assert post("/v1/embeddings", HELLO)[0] == 404
    assert [post(route, HELLO, key)[0] for key in ("", "sk-2", "é")] == [401] * 3
    status, text = post(route, {"messages": [{"role": "user", "content": "overflow"}]})
    assert (status, read_complaint(status, text).meaning) == (400, "overflow")
    assert post(route, {"messages": [{"role": "user", "content": "cut \ud83d"}]})[0] == 200
    assert post(route, iter([b'{"messages": ', json.dumps([HI]).encode(), b"}"]))[0] == 200


FIELDS = "role content type text tool_calls function name id input source image_url"
KINDS = "user assistant tool tool_use tool_result image"
WORDS = st.sampled_from(f"{FIELDS} {KINDS}".split())
VALUES = st.recursive(
    WORDS | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


@given(st.sampled_from([CHAT, MESSAGES]), st.sampled_from(["user", "assistant"]), VALUES, VALUES)
def test_any_request_is_refused_or_can_be_answered(route, role, content, action):
    dialect, tree = new_dialects()[route], RequestTree()
    try:
        messages = dialect.read({"messages": [{"role": role, "content": content}]})["messages"]
    except ValueError:
        messages = [HI]
    assert tree.enter(messages) == messages
    tree.add_reply(reply := with_real_calls(read_reply(action, 10_000)))
    assert list(dialect.stream(answer_of(reply), HELLO))


@pytest.mark.parametrize("route", [CHAT, MESSAGES])
@pytest.mark.parametrize("form", ["reasoning", "reasoning_content", "inline"])
@pytest.mark.parametrize("is_echoed", [True, False])
@pytest.mark.parametrize("arguments", ['{ "b":1,"a":"é" }', '{"cut'])
def test_the_model_gets_its_own_reply_back(route, form, is_echoed, arguments):
    dialect, tree = new_dialects()[route], RequestTree()
    said = {"content": "<think>Hm.</think>Looking."} if form == "inline" else {form: "Hm."}
    reply = {**call("bash", {}, "Looking."), **said}
    reply["tool_calls"][0] |= {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    reply["tool_calls"][0]["function"]["arguments"] = arguments
    tree.enter([HI])
    tree.add_reply(reply)
    whole = dialect.whole(answer_of(reply), HELLO)
    if route == CHAT:
        sent = whole["choices"][0]["message"]
        assert (sent["reasoning_content"], sent["content"]) == ("Hm.", "Looking.")
        echo = sent if is_echoed else {key: sent[key] for key in ("role", "content", "tool_calls")}
    else:
        assert [block["type"] for block in whole["content"]] == ["thinking", "text", "tool_use"]
        echo = {"role": "assistant", "content": whole["content"][not is_echoed :]}
    assert tree.enter(dialect.read({"messages": [HI, echo]})["messages"]) == [HI, reply]
    assert tree.segment == 0


def test_what_the_agent_really_changed_stays_changed():
    tree, shortened = RequestTree(), call("write", {"text": "[elided]"})
    tree.enter([HI])
    tree.add_reply(call("write", {"text": "a long text"}, "Writing."))
    assert tree.enter([HI, shortened]) == [HI, shortened]


def test_equal_words_get_back_their_own_reasoning():
    tree, echo = RequestTree(), {"role": "assistant", "content": "OK"}
    first, second = ({**echo, "reasoning": thought} for thought in "ab")
    for messages, reply in (([HI], first), ([HI, echo, HI], second)):
        tree.enter(messages)
        tree.add_reply(reply)
    assert tree.enter([HI, echo, HI, echo, HI]) == [HI, first, HI, second, HI]
