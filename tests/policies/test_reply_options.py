import pytest

from harness_gym.policies import OpenAIPolicy
from harness_gym.policies.token_policy import Completion, TokenFormat
from harness_space import UsageError
from support.byte_tokenizer import END, Bytes
from support.chat import call
from support.model_server import ModelServer, failure

GO = {"role": "user", "content": "Go."}
TOOLS = [{"type": "function", "function": {"name": "bash"}}]
OPTIONS = {
    "tool_choice": {"type": "function", "function": {"name": "bash"}},
    "parallel_tool_calls": False,
    "response_format": {"type": "json_object"},
    "stop": ["END"],
}


def local(text):
    ids = [*text.encode(), END]
    return TokenFormat(Bytes(), 1000, 100).policy(lambda _: Completion(ids, [-1.0] * len(ids)))


def test_a_server_is_sent_what_the_agent_asks_of_the_reply():
    asked, seen = {"messages": [GO], "tools": TOOLS, **OPTIONS}, []
    with ModelServer(lambda request: seen.append(request) or "{}") as server:
        OpenAIPolicy(server.model, server.url)(asked)
    assert seen == [{"model": server.model, **asked}]


def test_an_option_that_the_server_refuses_is_not_blamed_on_the_models_history():
    result = {"role": "tool", "content": "", "tool_call_id": "call_1"}
    asked = {"messages": [GO, call("bash", {}), result], "tools": TOOLS, "tool_choice": "required"}
    with (
        ModelServer(lambda body: failure(400) if "tool_choice" in body else "Done.") as server,
        pytest.raises(UsageError, match="asks for tool_choice"),
    ):
        OpenAIPolicy(server.model, server.url)(asked)


def test_system_messages_are_joined_only_for_a_server_that_refuses_them():
    def refuses(messages):
        if any(each["role"] != "user" for each in messages[1:]):
            return failure(400, "System message must be at the beginning.")

    rules = [{"role": role, "content": "Be brief."} for role in ("developer", "system")]
    for refusal, roles in ((lambda _: None, "developer system user"), (refuses, "system user")):
        with ModelServer(
            lambda body: " ".join(each["role"] for each in body["messages"]), refuses=refusal
        ) as server:
            reply = OpenAIPolicy(server.model, server.url)({"messages": [*rules, GO], "tools": []})
        assert reply.action["content"] == roles


def test_a_local_reply_ends_at_the_first_stop_sequence():
    reply = local("Act.\nSeen: it END")({"messages": [GO], "stop": ["END", "\nSeen:"]})
    assert (reply.action, reply.sampling["finish_reason"]) == ("Act.", "stop")
    assert bytes(reply.sampling["completion_ids"]) == b"Act.\nSeen:"
    assert len(reply.sampling["logprobs"]) == len("Act.\nSeen:")


def test_a_local_model_is_shown_no_tools_that_it_may_not_call():
    reply = local("Done.")({"messages": [GO], "tools": TOOLS, "tool_choice": "none"})
    assert b"bash" not in bytes(reply.sampling["prompt_ids"])


@pytest.mark.parametrize(
    ("option", "complaint"),
    [("response_format", "through a tool or as text"), ("tool_choice", "pass --chat-template")],
)
def test_a_local_model_refuses_what_it_cannot_honour(option, complaint):
    with pytest.raises(UsageError, match=complaint):
        local("{}")({"messages": [GO], "tools": TOOLS, option: OPTIONS[option]})
