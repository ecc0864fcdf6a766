"""Anthropic's own client against our side of its protocol."""

import pytest
from pydantic import BaseModel

from support.chat import call
from support.dialect_server import DialectServer

pytestmark = pytest.mark.heavy
GO = {"role": "user", "content": "Go."}
ASKED = {"model": "policy", "max_tokens": 100}
REPLY = {**call("bash", {"command": "ls"}, "Looking."), "reasoning_content": "Hm."}


def messages_of(server):
    anthropic = pytest.importorskip("anthropic")
    url = server.url.removesuffix("/v1")
    return anthropic.Anthropic(base_url=url, api_key="key", max_retries=0).messages


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_reply_is_the_same_streamed_or_not_and_comes_back_whole(is_cut):
    result = {"type": "tool_result", "tool_use_id": "call_1", "content": "a.txt"}
    with DialectServer(REPLY, is_cut) as server:
        messages = messages_of(server)
        whole = messages.create(messages=[GO], **ASKED)
        with messages.stream(messages=[GO], **ASKED) as stream:
            streamed = stream.get_final_message()
        type(whole).model_validate(whole.to_dict())
        for reply in (whole, streamed):
            assert reply.stop_reason == ("max_tokens" if is_cut else "tool_use")
            assert (reply.usage.input_tokens, reply.usage.output_tokens) == (11, 3)
            assert reply.content[0].signature == reply.id
            said = {"role": "assistant", "content": reply.content}
            messages.create(messages=[GO, said, {"role": "user", "content": [result]}], **ASKED)
            assert server.seen[-1]["messages"][:2] == [GO, REPLY]


def test_it_gets_its_own_type_back():
    class Verdict(BaseModel):
        is_due: bool

    with DialectServer({"role": "assistant", "content": '{"is_due": true}'}) as server:
        reply = messages_of(server).parse(messages=[GO], output_format=Verdict, **ASKED)
    assert reply.parsed_output == Verdict(is_due=True)
    assert "is_due" in server.seen[0]["response_format"]["json_schema"]["schema"]["properties"]
