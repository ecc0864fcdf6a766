"""Builds replies, and checks prompts against the rules of OpenAI's chat API."""

import json
import re


def call(name, arguments, text="", call_id="call_1"):
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": call_id, "type": "function", "function": function}]
    return {"role": "assistant", "content": text, "tool_calls": calls}


def block(name, arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def tool_names(observation):
    return [tool["function"]["name"] for tool in observation["tools"]]


def last_result(observation):
    return [m["content"] for m in observation["messages"] if m["role"] == "tool"][-1]


def assert_valid_prompt(observation, ended=False):
    assert json.loads(json.dumps(observation, ensure_ascii=False, allow_nan=False).encode()) == (
        observation
    )
    names = tool_names(observation)
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
    for tool in observation["tools"]:
        parameters = tool["function"]["parameters"]
        assert tool["type"] == "function"
        assert set(parameters["required"]) <= set(parameters["properties"])

    messages = observation["messages"]
    assert [m["role"] for m in messages[:2]] == ["system", "user"]
    unanswered = []
    for message in messages[1:]:
        if message["role"] == "tool":
            assert message["tool_call_id"] == unanswered.pop(0)
            assert isinstance(message["content"], str)
            continue
        assert not unanswered
        assert message["role"] in ("user", "assistant")
        calls = message.get("tool_calls") or []
        assert calls or isinstance(message["content"], str | list)
        for each in calls:
            assert each["type"] == "function"
            assert isinstance(each["function"]["name"], str)
            assert isinstance(each["function"]["arguments"], str)
        unanswered = [each["id"] for each in calls]
        assert len(set(unanswered)) == len(unanswered)
    assert not unanswered
    assert ended or messages[-1]["role"] in ("user", "tool")
