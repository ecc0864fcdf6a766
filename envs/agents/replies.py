"""A model's message, in the forms that pass between it and an agent."""

import json
from collections.abc import Mapping

from harness_gym.envs.agents.dialects.dialect import function_call
from harness_space.calls import Message
from harness_space.parsing.reasoning import reasoning_field, split_inline
from harness_space.parsing.reply import Reply, text_of


def with_real_calls(read: Reply) -> Message:
    """Calls written as text become real ones, since they run in our own harnesses too."""
    written = [request for request in read.requests if request.name]
    if read.message.get("tool_calls") or not written:
        return read.message
    calls = [
        function_call(f"call_{number}", each.name, json.dumps(each.arguments, ensure_ascii=False))
        for number, each in enumerate(written)
    ]
    reasoning = split_inline(text_of(read.message))[0]
    thought = {"reasoning_content": reasoning} if reasoning else {}
    return {**thought, **read.message, "content": read.text, "tool_calls": calls}


def with_call_ids(message: Message, ids: Mapping[str, str]) -> Message:
    if calls := message.get("tool_calls"):
        calls = [{**call, "id": ids.get(call["id"], call["id"])} for call in calls]
        return {**message, "tool_calls": calls}
    if (answered := message.get("tool_call_id", "")) in ids:
        return {**message, "tool_call_id": ids[answered]}
    return message


def for_agent(reply: Message) -> Message:
    """Only what every protocol can hold, with the reasoning apart from the text."""
    inline_reasoning, content = split_inline(text_of(reply))
    message: Message = {"role": "assistant", "content": content}
    if reasoning := reasoning_field(reply) or inline_reasoning:
        message["reasoning_content"] = reasoning
    if calls := reply.get("tool_calls"):
        message["tool_calls"] = [
            function_call(call["id"], call["function"]["name"], call["function"]["arguments"])
            for call in calls
        ]
    return message
