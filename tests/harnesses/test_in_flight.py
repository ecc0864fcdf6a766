"""A harness between an agent and its model: what the model sees, and what the agent gets back."""

import json
import re
from copy import deepcopy
from itertools import pairwise
from random import Random

import pytest
from jsonschema import Draft202012Validator

from harness_space import UsageError, harness_set, load_space
from harness_space.config.loading import checked_space, space_file
from harness_space.config.settings import KnownPrompt
from harness_space.in_flight import Variation, require_in_flight
from harness_space.in_flight.known_prompts import recognised
from harness_space.parsing.reply import text_of
from harness_space.sets.derived import is_orthogonal

SPACES = ["agent", "agent-randomized", "agent-unseen"]
PROMPT = "You work for a shop.\n\nLook an order up with get_order first.\n\nBe brief {{ 1 + 1 }}."


def tool(name, description, **arguments):
    properties = {
        argument: {"type": "string", "title": argument.title(), "description": text}
        for argument, text in arguments.items()
    }
    parameters = {"type": "object", "title": f"{name}_args", "properties": properties}
    parameters |= {"required": list(arguments), "additionalProperties": False}
    function = {"name": name, "description": description, "parameters": parameters, "strict": True}
    return {"type": "function", "function": function}


ORDER = tool("get_order", "Show one purchase in full.", order_id="Which purchase to show.")
REFUND = tool(
    "send_refund",
    "Give money back.",
    order_id="Which purchase to repay.",
    why_so="What went wrong.",
)
LATE = tool("find_parcel", "Say where a delivery is now.", parcel_code="What its label says.")


def body_of(prompt=PROMPT, tools=(ORDER, REFUND), task="Refund A-1.", **more):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": task}]
    return {"messages": messages, "tools": deepcopy(list(tools)), **more}


def varied(name, space="agent", seed=0):
    return Variation(load_space(space).harness(name).drawn(seed), seed)


def with_settings(tmp_path, settings):
    file = tmp_path / "own.yaml"
    file.write_text(json.dumps({"extends": "agent", "defaults": settings}))
    return Variation(load_space(file).base, 0)


def calling(*calls, content=None):
    """Ids start again in each message, as many scripts' and servers' do."""
    written = [
        {
            "id": f"c{n}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(own)},
        }
        for n, (name, own) in enumerate(calls)
    ]
    return {"role": "assistant", "content": content, "tool_calls": written}


def by_description(shown, own, values):
    """The call that a model makes if it reads descriptions, and knows no name."""
    own = own["function"]
    (function,) = (
        each["function"]
        for each in shown["tools"]
        if own["description"] in each["function"]["description"]
    )
    arguments = {
        name: values[own_name]
        for own_name, wanted in own["parameters"]["properties"].items()
        for name, schema in function["parameters"]["properties"].items()
        if wanted["description"] in schema["description"]
    }
    Draft202012Validator(function["parameters"]).validate(arguments)
    return function["name"], arguments


def decoded(message):
    calls = [call["function"] for call in message.get("tool_calls") or ()]
    return [(call["name"], json.loads(call["arguments"])) for call in calls]


def answered(body, message, result="done"):
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": result}
        for call in message.get("tool_calls") or ()
    ]
    more = results or [{"role": "user", "content": "Try again, and use get_order."}]
    return body | {"messages": [*body["messages"], message, *more]}


@pytest.mark.parametrize("space", SPACES)
def test_each_space_has_two_arrays_of_nine_that_share_no_harness(space):
    train, held_out = harness_set("train", space), harness_set("heldout", space)
    assert len(train) == len(held_out) == 9 and not set(train) & set(held_out)
    assert all(is_orthogonal([h.levels for h in each], (3, 3, 3)) for each in (train, held_out))
    assert train[0].name == "S0T0O0"
    require_in_flight(load_space(space))


def test_the_drawn_spaces_have_no_mistakes():
    assert checked_space(space_file("agent-unseen")) is load_space("agent-unseen")


@pytest.mark.parametrize("space", ["paper", "realistic", "unseen"])
def test_a_space_that_would_run_the_loop_is_refused(space):
    with pytest.raises(UsageError, match=f"of the space '{space}' sets .* Use the space agent,"):
        require_in_flight(load_space(space))


def test_the_base_changes_nothing_and_logs_the_calls():
    variation, body = varied("S0T0O0"), body_of()
    assert variation.request(body) is body
    message = calling(("get_order", {"order_id": "A-1"}), ("nonsense", {}))
    turn = variation.reply(body, message)
    assert turn.message is message
    assert [(log.status, log.tool) for log in turn.calls] == [
        ("ok", "get_order"),
        ("unknown_tool", ""),
    ]


@pytest.mark.parametrize(("name", "changed"), [("S1T0O0", {0}), ("S0T0O2", {3})])
def test_a_component_changes_only_its_own_part(name, changed):
    variation, message = varied(name), calling(("get_order", {"order_id": "A-1"}))
    assert variation.reply(body_of(), message).message == message
    body = answered(body_of(response_format={"type": "json_object"}), message)
    shown = variation.request(body)
    pairs = enumerate(zip(body["messages"], shown["messages"], strict=True))
    assert {at for at, (ours, theirs) in pairs if ours != theirs} == changed
    assert json.dumps(shown | {"messages": body["messages"]}) == json.dumps(body)


@pytest.mark.parametrize("space", SPACES)
def test_the_agent_gets_its_own_calls_and_each_prompt_extends_the_last(space):
    """A seeded model mixes real calls with distractors' and hidden names, as tools come late."""
    statuses = set()
    for seed, harness in enumerate(load_space(space).all() * 2):
        random, variation = Random(seed), Variation(harness.drawn(seed), seed, seed % 2 == 1)
        body, prompts = body_of(), []
        for step in range(10):
            if step == 5:
                body = body | {"tools": [LATE, *body["tools"]]}
            before = deepcopy(body)
            shown = variation.request(body)
            assert body == before and variation.request(deepcopy(body)) == shown
            values = dict.fromkeys(["order_id", "why_so", "parcel_code"], random.choice('é"\n'))
            real = {by_description(shown, own, values)[0]: own for own in body["tools"]}
            names = [each["function"]["name"] for each in shown["tools"]]
            calls, meant = [], []
            for name in random.choices([*names, "get_order"], k=random.choice([0, 1, 1, 3])):
                calls.append(
                    by_description(shown, real[name], values) if name in real else (name, {})
                )
                if own := real.get(name, {}).get("function"):
                    meant.append(
                        (own["name"], {n: values[n] for n in own["parameters"]["required"]})
                    )
            message = calling(*calls) if calls else {"role": "assistant", "content": "Done."}
            turn = variation.reply(body, message)
            statuses |= {log.status for log in turn.calls}
            prompts.append((deepcopy(shown["messages"]), message))
            assert (turn.message is None) == bool(calls and not meant)
            if turn.message is not None:
                assert decoded(turn.message) == meant
                body = answered(body, turn.message, random.choice(["ok", "see send_refund"]))
        for (earlier, message), (later, _) in pairwise(prompts):
            assert later[: len(earlier) + 1] == [*earlier, message], harness
            ids = [each["tool_call_id"] for each in later[len(earlier) :] if each["role"] == "tool"]
            assert ids == [call["id"] for call in message.get("tool_calls", ())]
    assert statuses == {"ok", "distractor", "unknown_tool"}


@pytest.mark.parametrize("space", SPACES)
def test_every_frame_holds_the_agents_prompt_and_none_of_our_rules(space):
    for seed in range(30):
        shown = varied(f"S{seed % 3}T2O0", space, seed).request(body_of())
        text = "\n".join(map(text_of, shown["messages"]))
        name, _ = by_description(shown, ORDER, {"order_id": ""})
        for paragraph in [*PROMPT.replace("get_order", name).split("\n\n"), "Refund A-1."]:
            assert text.count(paragraph) == 1
        assert not re.search("no tool call|without calling any|invokes nothing", text)
        assert not re.search("get_order|send_refund", json.dumps(shown), re.IGNORECASE)
        greeting = body_of()
        greeting["messages"].insert(1, {"role": "assistant", "content": "Hello."})
        shown = varied(f"S{seed % 3}T0O0", space, seed).request(greeting)
        assert "You work for a shop." in shown["messages"][0]["content"]


def test_a_hidden_name_fails_in_any_case_and_other_mistakes_reach_the_agent():
    variation, body = varied("S0T2O2"), body_of()
    name, arguments = by_description(variation.request(body), ORDER, {"order_id": "A-1"})
    for call, status in [
        (("get_order", arguments), "unknown_tool"),
        (("GetOrder", arguments), "unknown_tool"),
        ((name, {"order_id": "A-1"}), "bad_arguments"),
    ]:
        turn = variation.reply(body, calling(call))
        assert turn.message is None and turn.calls[0].status == status
        result = variation.request(body)["messages"][-1]["content"]
        assert "<exit_code>1<" in result and name in result and "order" not in result.lower()
    turn = variation.reply(body, calling(("nonsense", {}), (name, {"extra": 1})))
    assert decoded(turn.message) == [("nonsense", {}), ("get_order", {"extra": 1})]
    broken = calling((name, {}))
    broken["tool_calls"][0]["function"]["arguments"] = "{oops"
    (call,) = variation.reply(body, broken).message["tool_calls"]
    assert call["function"] == {"name": "get_order", "arguments": "{oops"}


def test_a_forced_tool_and_a_call_that_the_agent_wrote_follow_the_renaming():
    variation = varied("S0T2O0")
    forced = {"type": "function", "function": {"name": "get_order"}}
    body = answered(body_of(tool_choice=forced), calling(("get_order", {"order_id": "A-0"})))
    body["messages"][-1]["name"] = "get_order"
    shown = variation.request(body)
    call = by_description(shown, ORDER, {"order_id": "A-0"})
    assert shown["tool_choice"]["function"]["name"] == shown["messages"][3]["name"] == call[0]
    assert decoded(shown["messages"][2]) == [call]
    assert variation.encode(body, "get_order", {"order_id": "A-0"}) == call


def test_a_late_tool_moves_no_name_and_is_tied_to_what_was_said_of_it():
    variation, body = varied("S0T1O0"), body_of("Track deliveries with find_parcel.")
    first = variation.request(body)
    second = variation.request(body | {"tools": [LATE, ORDER, REFUND]})
    assert second["messages"] == first["messages"]
    (late,) = (each["function"] for each in second["tools"] if each not in first["tools"])
    assert late["description"].endswith(f"the tool find_parcel is available as {late['name']}.")


def test_a_name_is_followed_in_another_case_and_without_its_namespace():
    tools = [tool("webfetch", "Get a page."), tool("team__spawn_agent", "Start a helper.")]
    tools.append(tool("read", "Show a file."))
    prompt = "Read widely with WebFetch, or ask spawn_agent. Prefer the Read tool."
    shown = varied("S0T2O0").request(body_of(prompt, tools))
    fetch, spawn, read = (by_description(shown, own, {})[0] for own in tools)
    assert shown["messages"][0]["content"] == (
        f"Read widely with {fetch}, or ask {spawn}. Prefer the Read tool.\n\n"
        f"Note: the tool Read is available as {read}."
    )


def test_what_a_prompt_or_a_schema_needs_is_not_renamed():
    either = tool("pay", "Settle a bill.", card="A card's number.", account="A bank account.")
    either["function"]["parameters"]["anyOf"] = [{"required": ["card"]}, {"required": ["account"]}]
    bare = {"type": "function", "function": {"name": "list_orders"}}
    shown = varied("S0T2O0").request(body_of("Always fill in why_so.", [REFUND, either, bare]))
    functions = {each["function"]["description"]: each["function"] for each in shown["tools"]}
    assert "order_id" not in functions["Give money back."]["parameters"]["properties"]
    assert "why_so" in functions["Give money back."]["parameters"]["properties"]
    assert list(functions["Settle a bill."]["parameters"]["properties"]) == ["card", "account"]
    assert functions["List orders."]["name"].startswith("fn_")
    assert functions["Give money back."]["strict"] is True


def test_no_distractor_joins_a_request_without_tools_or_takes_a_real_name():
    assert varied("S0T2O0").request(body_of(tools=()))["tools"] == []
    variation, body = varied("S0T1O0"), body_of(tools=[tool("set_theme", "Paint the shop.")])
    assert len(variation.request(body)["tools"]) == 3
    assert variation.reply(body, calling(("set_theme", {}))).calls[0].status == "unknown_tool"


def test_pictures_stay_and_a_user_message_that_follows_the_task_does_not_move_its_frame():
    variation, picture = varied("S1T0O0", "agent-unseen"), {"type": "image_url", "image_url": {}}
    body = body_of(task=[{"type": "text", "text": "Refund this."}, picture])
    first = variation.request(body)["messages"]
    assert first[1]["content"][1] == picture and text_of(first[1]) != "Refund this."
    more = {"role": "user", "content": "Hurry."}
    assert variation.request(body | {"messages": [*body["messages"], more]})["messages"] == [
        *first,
        more,
    ]


def test_a_withheld_paragraph_and_tool_are_gone(tmp_path):
    known = [{"paragraphs": ["Be kind.", "It is Mon 3 May."], "tools": ["get_order"]}]
    prompt = {"withheld": ["It is Mon 3 May."], "known": known}
    variation = with_settings(tmp_path, {"prompt": prompt, "tools": {"withheld": ["get_order"]}})
    body = body_of("Be kind.\n\nIt is Sat 12 June.", [ORDER], tool_choice="required")
    assert variation.request(body) == body_of("Be kind.", [])
    assert variation.reply(body, calling(("get_order", {"order_id": "A-1"}))).message is None


KNOWN = ["You sell tents.", "Folder: /tmp/a1", "Wait 30 days.", "Wait 60 days.", "Alice Smith"]


@pytest.mark.parametrize(
    ("texts", "tools", "places"),
    [
        ([KNOWN[0], "Folder: /home/x/y", *KNOWN[2:]], [], [0, 1, 2, 3, 4]),
        ([KNOWN[3], KNOWN[2]], [], [3, 2]),
        (["Wait 45 days.", KNOWN[2]], [], [3, 2]),
        ([*KNOWN[:4], "Bob Jones"], [], [0, 1, 2, 3, 4]),
        ([*KNOWN[:4], "Bob Jones"], ["another"], [0, 1, 2, 3, None]),
        ([KNOWN[0], "Something new.", *KNOWN[1:]], [], [0, None, 1, 2, 3, 4]),
        (["You sell boots."], [], [0]),
        (["Write a title."], [], [None]),
    ],
)
def test_a_paragraph_is_known_again_after_its_text_has_changed(texts, tools, places):
    found = recognised(texts, tools, [KnownPrompt(paragraphs=KNOWN)])
    assert found == [None if at is None else KNOWN[at] for at in places]
