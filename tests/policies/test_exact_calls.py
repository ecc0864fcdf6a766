"""A call arrives as it was meant, or is an error that the policy is shown."""

import json
from decimal import Decimal
from typing import Any, Literal

import pytest
from pydantic import BaseModel, TypeAdapter

from harness_gym.policies.call_formats import CALL_FORMATS
from harness_gym.policies.raw_reply import read_raw_reply
from harness_space.parsing.text_calls import read_text_calls, write_text_call
from support.chat import block, call
from support.own_tools import env_with


class Address(BaseModel):
    city: str


UNTYPED = {
    "qwen_xml": "<tool_call><function=t><parameter=a>\n{}\n</parameter></function></tool_call>",
    "glm": "<tool_call>t<arg_key>a</arg_key><arg_value>{}</arg_value></tool_call>",
    "invoke": '<invoke name="t"><parameter name="a">{}</parameter></invoke>',
}


@pytest.mark.parametrize(
    ("hint", "written", "meant"),
    [
        (int | None, "4", 4),
        (bool | None, "False", False),
        (list[int] | None, "[1, 2]", [1, 2]),
        (Address | None, '{"city": "Reno"}', {"city": "Reno"}),
        (Literal[1, "all"], "1", 1),
        (Literal["1", "2"] | None, "1", "1"),
        (str | None, "null", None),
        (str | None, "None", None),
        (str | None, "4", "4"),
        (str | None, '"a"', '"a"'),
        (str | None, '{"a": 1}', '{"a": 1}'),
        (str, "null", "null"),
        (Decimal, "4.10", "4.10"),
        (float | str, "NaN", "NaN"),
        (Any, "[1]", [1]),
        (Any, "007", "007"),
    ],
)
def test_a_value_with_no_type_is_read_by_its_schema(hint, written, meant):
    schema = TypeAdapter(hint).json_schema()
    parameters = {"$defs": schema.pop("$defs", {}), "properties": {"a": schema}}
    tools = [{"function": {"name": "t", "parameters": parameters}}]
    for name, form in UNTYPED.items():
        message, _ = read_raw_reply(form.format(written), "", CALL_FORMATS[name], tools)
        assert message["tool_calls"][0]["function"]["arguments"] == json.dumps({"a": meant})


@pytest.mark.parametrize("value", [None, "null", 4, "4", "four", "[1]", [1]])
def test_our_own_text_call_marks_a_value_that_could_be_read_in_two_ways(value):
    tools = {"t": {"a": TypeAdapter(int | str | list[int] | None).json_schema()}}
    [request] = read_text_calls(write_text_call("t", {"a": value}, tools), tools)[1]
    assert request.arguments == {"a": value}


def find(page: int = 1, limit: int | None = None, label: str | None = None):
    return repr((page, limit, label))


def logs_of(function, reply):
    with env_with(function) as env:
        env.reset(seed=0)
        env.step(reply)
        return [(log.status, log.output) for log in env.episode.dialogue.steps[-1].calls]


@pytest.mark.parametrize(
    ("sent", "got"),
    [
        ({"limit": "4"}, (1, 4, None)),
        ({"page": 2, "limit": "4"}, (2, 4, None)),
        ({"label": "null"}, (1, None, "null")),
    ],
)
def test_text_that_a_server_left_is_converted_only_if_it_cannot_be_text(sent, got):
    assert logs_of(find, call("find", sent)) == [("ok", repr(got))]


@pytest.mark.parametrize(
    "body",
    [
        '{"name": "find", "arguments": {"page": 2}, "limit": 4}',
        '{"name": "find", "limit": 4}',
        '{"name": "find", "arguments": {}, "type": "book"}',
        '{"name": "find", "arguments": {"page": 2}, "parameters": {"limit": 4}}',
        '{"name": "find", "arguments": {"page": 2}, "arguments": {"limit": 4}}',
        '{"name": "find", "arguments": {"page": 2, "page": 3}}',
    ],
)
def test_a_call_with_a_part_that_would_be_dropped_is_a_format_error(body):
    [(status, _)] = logs_of(find, f"<tool_call>{body}</tool_call>")
    assert status == "format_error"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("llama3", '{"name": "t", "parameters": {}, "express": true}'),
        ("mistral", '[TOOL_CALLS][{"name": "t", "arguments": {}, "express": true}]'),
        ("mistral", '[TOOL_CALLS]t[ARGS]{"a": 1, "a": 2}'),
        ("gemma4", "<|tool_call>call:t{a:1,a:2}<tool_call|>"),
        ("pythonic", "<function_calls>t(a=1, a=2)</function_calls>"),
        ("qwen_xml", UNTYPED["qwen_xml"] + block("t", {})),
    ],
)
def test_no_other_form_drops_a_part(name, text):
    assert CALL_FORMATS[name].read(text, {})[1][-1].problem


def test_a_call_in_the_text_beside_a_native_one_is_reported_unless_it_is_the_same():
    same, other = (call("find", {"page": 2}, block("find", {"page": n})) for n in (2, 3))
    assert [status for status, _ in logs_of(find, same)] == ["ok"]
    assert [status for status, _ in logs_of(find, other)] == ["ok", "format_error"]


def ship(to: Address | None = None, days: int | None = 3):
    return repr((to, days))


def test_null_is_not_replaced_by_the_default():
    assert logs_of(ship, call("ship", {"days": None})) == [("ok", "(None, None)")]


def test_a_stray_key_inside_an_argument_is_refused():
    [(status, _)] = logs_of(ship, call("ship", {"to": {"city": "Reno", "express": True}}))
    assert status == "bad_arguments"
