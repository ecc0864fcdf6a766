import json
from copy import deepcopy

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletion
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from harness_gym.envs.agents.dialects import Answer, new_dialects
from harness_gym.envs.core.chat_spaces import PromptSpace
from harness_gym.policies.messages import for_server, for_template
from support.chat import call, tool_names
from support.dialect_server import DialectServer

CHAT, MESSAGES, RESPONSES = new_dialects()
GO = {"role": "user", "content": "Go."}
LOOKING = call("bash", {"command": "ls é"}, "Looking.")
THOUGHTFUL = {**LOOKING, "reasoning_content": "Hm."}
RESULT = {"role": "tool", "content": "a.txt", "tool_call_id": "call_1"}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
BASH = {"name": "bash", "description": "Runs.", "parameters": SCHEMA}
TOOLS = {
    CHAT: [{"type": "function", "function": BASH}, {"type": "web_search"}],
    MESSAGES: [{"name": "bash", "description": "Runs.", "input_schema": SCHEMA}, {"name": "web"}],
    RESPONSES: [{"type": "function", **BASH}, {"type": "web_search"}],
}
FORCED = {"type": "function", "function": {"name": "bash"}}
PATCH = {
    "type": "custom",
    "name": "patch",
    "format": {"syntax": "lark", "definition": "start: /.+/"},
}
GROUP = {
    "type": "namespace",
    "name": "ops",
    "description": "Operations.",
    "tools": TOOLS[RESPONSES],
}


class Verdict(BaseModel):
    is_due: bool


def read(route, **body):
    history = "input" if route == RESPONSES else "messages"
    return new_dialects()[route].read({history: [GO], "tools": TOOLS[route], **body})


def client(server):
    return openai.OpenAI(base_url=server.url, api_key="key", max_retries=0)


def respond(server, is_streamed, **request):
    responses = client(server).responses
    if not is_streamed:
        return responses.create(model="m", **request)
    with responses.stream(model="m", **request) as stream:
        return stream.get_final_response()


def test_a_chat_request_is_left_as_it_is():
    parts = [{"type": "text", "text": text, "cache_control": {}} for text in ("Be", "brief.")]
    messages = [
        {"role": "developer", "content": parts},
        {"role": "system", "content": "Be kind."},
        {**GO, "name": "Ada"},
        {**LOOKING, "content": None},
        RESULT,
        {"role": "system", "content": "Hurry."},
    ]
    tools = [{"type": "function", "function": {"name": "bash", "strict": True}}]
    observation = read(CHAT, **deepcopy({"messages": messages, "tools": tools}), temperature=2)
    assert observation == {"messages": messages, "tools": tools}
    assert observation in PromptSpace() and for_server(messages, tools) == messages
    shown = for_template(messages)
    assert [each["role"] for each in shown] == ["system", "user", "assistant", "tool", "user"]
    assert shown[0]["content"] == "Be\nbrief.\n\nBe kind."


def test_three_protocols_give_one_observation():
    messages = [{"role": "system", "content": "Be\nbrief."}, GO, THOUGHTFUL, RESULT, GO]
    texts = ("x-anthropic-billing-header: cc_version=2.1.358.a1b; cch=0;", "Be", "brief.")
    said = [
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "call_1", "name": "bash", "input": {"command": "ls"}},
    ]
    result = {"type": "tool_result", "tool_use_id": "call_1", "content": "a.txt"}
    turns = [GO, {"role": "assistant", "content": said}, {"role": "user", "content": [result]}, GO]
    items = [
        GO,
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
        {"type": "function_call", "call_id": "call_1", "name": "bash"}
        | {"arguments": '{"command": "ls"}'},
        {"type": "function_call_output", "call_id": "call_1", "output": "a.txt"},
        {**GO, "role": "developer"},
    ]
    messages[2] = {**THOUGHTFUL, **call("bash", {"command": "ls"}, "Looking.")}
    assert (
        read(CHAT, messages=messages)
        == read(MESSAGES, messages=turns, system=[{"type": "text", "text": t} for t in texts])
        == read(RESPONSES, input=items, instructions="Be\nbrief.")
        == {"messages": messages, "tools": TOOLS[CHAT][:1]}
    )


SHAPE = {"name": "output", "schema": SCHEMA}
SHAPED = {"response_format": {"type": "json_schema", "json_schema": SHAPE}}
ONE_CALL = {"tool_choice": "required", "parallel_tool_calls": False}


@pytest.mark.parametrize(
    ("route", "asked", "options"),
    [
        (CHAT, {"tool_choice": FORCED, "stop": "END"}, {"tool_choice": FORCED, "stop": ["END"]}),
        (CHAT, SHAPED | ONE_CALL, SHAPED | ONE_CALL),
        (CHAT, {"tool_choice": "auto", "response_format": {"type": "text"}, "stop": []}, {}),
        (CHAT, {"tools": [], "tool_choice": "none", "parallel_tool_calls": False}, {}),
        (MESSAGES, {"tool_choice": {"type": "tool", "name": "bash"}}, {"tool_choice": FORCED}),
        (MESSAGES, {"tool_choice": {"type": "any", "disable_parallel_tool_use": True}}, ONE_CALL),
        (MESSAGES, {"output_config": {"format": {"schema": SCHEMA}}}, SHAPED),
        (MESSAGES, {"stop_sequences": ["END"]}, {"stop": ["END"]}),
        (RESPONSES, {"tool_choice": {"type": "function", "name": "bash"}}, {"tool_choice": FORCED}),
        (RESPONSES, {"text": {"format": {"type": "json_schema", **SHAPE}}}, SHAPED),
        (RESPONSES, ONE_CALL, ONE_CALL),
    ],
)
def test_what_is_asked_of_the_reply_is_in_the_observation(route, asked, options):
    observation = read(route, **asked)
    assert observation in PromptSpace()
    assert {k: v for k, v in observation.items() if k not in ("messages", "tools")} == options


@pytest.mark.parametrize(
    ("route", "asked", "complaint"),
    [
        (CHAT, {"n": 2}, "should be 1"),
        (CHAT, {"functions": [BASH]}, "send `tools`"),
        (CHAT, {"tools": [{"type": "custom"}]}, "only over the Responses"),
        (CHAT, {"tools": [], "tool_choice": "required"}, "offers no tool"),
        (MESSAGES, {"tool_choice": {"type": "tool", "name": "web"}}, "'web', which is no tool"),
        (RESPONSES, {"previous_response_id": "resp_reply1"}, "this episode is 'resp_reply1'"),
        (RESPONSES, {"conversation": "conv_1"}, "`conversation` is not served"),
        (RESPONSES, {"input": [{"type": "compaction"}]}, "'compaction' is not served"),
        (RESPONSES, {"tools": [{"type": "local_shell"}]}, "offer it as a function"),
        (RESPONSES, {"tools": [GROUP, {**PATCH, "name": "ops__bash"}]}, "both be shown as"),
    ],
)
def test_what_cannot_be_honoured_is_refused(route, asked, complaint):
    with pytest.raises(ValueError, match=complaint):
        read(route, **asked)


def test_openais_client_reads_chat_streamed_or_not():
    with DialectServer(LOOKING) as server:
        completions = client(server).chat.completions
        whole = completions.create(model="m", messages=[GO])
        with completions.stream(model="m", messages=[GO]) as stream:
            streamed = stream.get_final_completion()
    ChatCompletion.model_validate(whole.to_dict())
    for completion in (whole, streamed):
        [choice] = completion.choices
        [made] = choice.message.tool_calls
        assert (choice.message.content, made.id) == ("Looking.", "call_1")
        assert made.function.arguments == LOOKING["tool_calls"][0]["function"]["arguments"]
        assert (choice.finish_reason, completion.usage.total_tokens) == ("tool_calls", 14)


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_response_is_continued_by_its_id_its_items_or_theirs(is_streamed):
    output = {"type": "function_call_output", "call_id": "call_1", "output": "a.txt"}
    with DialectServer(THOUGHTFUL) as server:
        first = respond(server, is_streamed, input="Go.", instructions="Not carried over.")
        assert (first.output_text, first.usage.total_tokens) == ("Looking.", 14)
        second = respond(server, is_streamed, input=[output], previous_response_id=first.id)
        respond(server, is_streamed, input=[GO, *(i.to_dict() for i in first.output), output])
        respond(server, is_streamed, input=[GO, *({"id": i.id} for i in first.output), output])
        unkept = respond(
            server, is_streamed, input="Go.", previous_response_id=second.id, store=False
        )
        with pytest.raises(openai.BadRequestError, match="no stored response"):
            respond(server, is_streamed, input="Go.", previous_response_id=unkept.id)
    history = [GO, THOUGHTFUL, RESULT]
    seen = [each["messages"] for each in server.seen[1:]]
    assert seen == [history, history, history, [*history, THOUGHTFUL, GO]]


@pytest.mark.parametrize(
    ("reply", "item"),
    [
        (call("ops__bash", {}), {"type": "function_call", "namespace": "ops", "name": "bash"}),
        (call("patch", {"input": "+é\n"}), {"type": "custom_tool_call", "input": "+é\n"}),
        (call("unknown", {}), {"type": "function_call", "name": "unknown"}),
    ],
)
def test_namespaces_and_freeform_tools_are_functions_to_the_model(reply, item):
    with DialectServer(reply) as server:
        [made] = respond(server, True, input="Go.", tools=[GROUP, PATCH]).output
        respond(server, False, input=[made.to_dict()])
    assert made.to_dict().items() >= item.items()
    assert tool_names(server.seen[0]) == ["ops__bash", "patch"]
    assert all(text in json.dumps(server.seen[0]) for text in ("Operations.", "start: /.+/"))
    assert for_template(server.seen[1]["messages"]) == for_template([reply])


@pytest.mark.parametrize("is_cut", [False, True])
def test_responses_and_their_events_fit_openais_own_types(is_cut):
    calls = [*LOOKING["tool_calls"], *call("patch", {"input": "+"}, call_id="call_2")["tool_calls"]]
    answer = Answer("reply1", {**THOUGHTFUL, "tool_calls": calls}, is_cut, 11, 3)
    stream = new_dialects()[RESPONSES].stream(answer, {"input": "Go.", "tools": [PATCH]})
    adapter = TypeAdapter(ResponseStreamEvent)
    *_, last = (adapter.validate_json(text.partition("data: ")[2]) for text in stream)
    assert last.type == ("response.incomplete" if is_cut else "response.completed")
    assert isinstance(last.response, Response) and len(last.response.output) == 4


def test_openais_client_gets_its_own_type_back():
    with DialectServer({"role": "assistant", "content": '{"is_due": true}'}) as server:
        ours = client(server)
        chat = ours.chat.completions.parse(model="m", messages=[GO], response_format=Verdict)
        response = ours.responses.parse(model="m", input="Go.", text_format=Verdict)
    assert chat.choices[0].message.parsed == response.output_parsed == Verdict(is_due=True)
    assert server.seen[0] == server.seen[1] and "is_due" in str(server.seen[0]["response_format"])


FIELDS = "role content type text tool_calls function name id input source image_url output summary"
KINDS = "user assistant tool system tool_use tool_result image reasoning function_call"
WORDS = st.sampled_from(f"{FIELDS} {KINDS}".split())
VALUES = st.recursive(
    WORDS | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


@given(st.sampled_from([CHAT, MESSAGES, RESPONSES]), WORDS, WORDS, VALUES)
def test_any_request_is_refused_or_can_be_shown_to_a_model(route, role, field, value):
    history = [{"role": role, "content": "Go.", field: value}]
    try:
        observation = read(route, messages=history, input=history)
    except ValueError:
        return
    assert observation in PromptSpace() and observation["messages"]
    assert for_server(observation["messages"]) and for_template(observation["messages"])
