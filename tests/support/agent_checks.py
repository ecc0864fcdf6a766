"""Scripted models for any real agent, and what must hold when they play it."""

import json
import re
from itertools import groupby

from harness_gym.policies import OpenAIPolicy
from harness_gym.rollouts import run_episode
from support.chat import call
from support.model_server import ModelServer

BASE = "S0T0O0"
OPTIONS = ("tool_choice", "response_format")
# Codex heads each result with a random id and a duration.
_FROM_THE_CLOCK = re.compile(r"Chunk ID: \w+|Wall time: [\d.]+")


def turn_of(observation):
    return sum(message["role"] == "assistant" for message in observation["messages"])


def reader(*steps):
    """A model that takes one of `steps` a turn. Each is its text, or makes a call."""

    def model(observation):
        step = steps[min(turn_of(observation), len(steps) - 1)]
        return step(observation) if callable(step) else {"role": "assistant", "content": step}

    return model


def described(about, values=None):
    """A step that finds its tool and each argument by words of their descriptions, never by name.

    A value may be a function of the observation.
    """

    def only(things, words):
        [name] = [n for n, each in things.items() if re.search(words, each.get("description", ""))]
        return name

    def step(observation):
        tools = {tool["function"]["name"]: tool["function"] for tool in observation["tools"]}
        name, arguments = only(tools, about), {}
        for words, value in (values or {}).items():
            argument = only(tools[name]["parameters"]["properties"], words)
            arguments[argument] = value(observation) if callable(value) else value
        return call(name, arguments, "On it.", f"own{turn_of(observation)}")

    return step


def number_in_results(pattern, observation):
    results = [json.dumps(m["content"]) for m in observation["messages"] if m["role"] == "tool"]
    return int(re.search(pattern, " ".join(results))[1])


def served(env, model, **options):
    """Plays an episode with `model` behind a server. Gives the record, requests and replies."""
    requests, replies = [], []

    def reply(request):
        requests.append(request)
        replies.append(model(request))
        return replies[-1]

    with ModelServer(reply, api_key="sk-stays-outside") as server:
        policy = OpenAIPolicy(server.model, server.url, "sk-stays-outside", retries=0)
        return run_episode(env, policy, **options), requests, replies


def outcome(record):
    return record.score, record.end_reason, record.turns, record.error


def assert_same_requests(with_us, without_us):
    """`without_us` is the plain server that the same agent asked, and that gave the same replies.

    Over Chat Completions the two are equal, but that the model gets its own replies back as it
    wrote them. Over another protocol they hold the same texts, calls and schemas in the same order.
    """
    assert len(with_us) == len(without_us.requests)
    for ours, theirs in zip(with_us, without_us.requests, strict=True):
        if without_us.protocol == "completions":
            assert ours["tools"] == theirs["tools"]
            assert _not_replies(ours) == _not_replies(theirs)
            assert all(ours.get(name, "auto") == theirs.get(name, "auto") for name in OPTIONS)
        assert _joined(_contents(ours, None)) == _joined(_contents(theirs, without_us))
        assert list(_schemas(ours["tools"])) == list(_schemas(theirs["tools"]))


def _not_replies(request):
    return [message for message in request["messages"] if message["role"] != "assistant"]


def _joined(contents):
    """The words of each run of one kind, since protocols cut a text into parts differently."""
    runs = groupby((each for each in contents if each[1]), key=lambda each: each[0])
    texts = ((kind, " ".join(text for _, text in run)) for kind, run in runs)
    return [(kind, _FROM_THE_CLOCK.sub("", text).split()) for kind, text in texts]


def _contents(request, server):
    yield from _said("system", request.get("system") or request.get("instructions"))
    for item in request.get("messages") or _items(request, server):
        if "arguments" in item:
            yield _called(item["call_id"], item["name"], json.loads(item["arguments"]))
        elif "output" in item:
            yield from _said(f"result {item['call_id']}", item["output"])
        elif item["role"] == "tool":
            yield from _said(f"result {item['tool_call_id']}", item["content"])
        else:
            yield from _said(item["role"].replace("developer", "system"), item.get("content"))
        for made in item.get("tool_calls", ()):
            name, arguments = made["function"]["name"], json.loads(made["function"]["arguments"])
            yield _called(made["id"], name, arguments)


def _items(request, server):
    """What OpenAI's server would put together."""
    if not (previous := request.get("previous_response_id")):
        return request["input"]
    asked, response = server.exchanges[previous]
    return _items(asked, server) + response["output"] + request["input"]


def _said(kind, content):
    for part in content if isinstance(content, list) else [{"text": content}]:
        if part.get("type") == "tool_use":
            yield _called(part["id"], part["name"], part["input"])
        elif part.get("type") == "tool_result":
            yield from _said(f"result {part['tool_use_id']}", part["content"])
        else:
            yield kind, part["text"]


def _called(call_id, name, arguments):
    return f"call {call_id}", f"{name} {json.dumps(arguments)}"


def _schemas(tools, prefix="", about=""):
    for tool in (each.get("function", each) for each in tools):
        if tool.get("type") == "namespace":
            yield from _schemas(tool["tools"], f"{tool['name']}__", f"\n\n{tool['description']}")
        elif tool.get("type") != "web_search":
            schema = tool.get("parameters") or tool["input_schema"]
            yield (
                prefix + tool["name"],
                tool["description"] + about,
                schema,
                bool(tool.get("strict")),
            )
