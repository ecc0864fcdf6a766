"""The parts of an agent with a loop of its own, on the standard library alone."""

import json
import re
import urllib.request

from harness_gym import register_agent
from support import chat

ADD = {
    "type": "function",
    "function": {
        "name": "add_numbers",
        "description": "Adds two numbers.",
        "parameters": {
            "type": "object",
            "properties": {
                "left": {"type": "integer", "description": "The first number."},
                "right": {"type": "integer", "description": "The second number."},
            },
            "required": ["left", "right"],
        },
    },
}
TASKS = [{"id": f"t{n}", "prompt": f"Add {n} and 40.", "sum": n + 40} for n in range(3)]


def post(model, body, route="/chat/completions", timeout=60, **headers):
    headers = {"Authorization": f"Bearer {model.api_key}", **headers}
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    request = urllib.request.Request(model.base_url + route, data, headers)
    with urllib.request.urlopen(request, timeout=timeout) as response:
        return json.load(response)


def ask(model, messages, tools=(), **options):
    messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    body = {"model": model.name, "messages": messages, "tools": list(tools)}
    return post(model, body, **options)["choices"][0]["message"]


def run(task, state, model, between_turns=lambda: None):
    """It writes each call's arguments anew, as many agents do."""
    messages = [
        {"role": "system", "content": "You do sums."},
        {"role": "user", "content": task["prompt"]},
    ]
    while calls := (reply := ask(model, messages, [ADD])).get("tool_calls"):
        messages.append({"role": "assistant", "content": reply["content"], "tool_calls": calls})
        for call in calls:
            arguments = json.loads(call["function"]["arguments"])
            call["function"]["arguments"] = json.dumps(arguments, indent=1, sort_keys=True)
            state["sum"] = arguments["left"] + arguments["right"]
            messages.append(
                {"role": "tool", "tool_call_id": call["id"], "content": str(state["sum"])}
            )
        between_turns()
    return reply["content"]


def score(task, state, answer):
    return state.get("sum") == task["sum"]


def reads_descriptions(request):
    """A scripted model."""
    if not request.get("tools") or request["messages"][-1]["role"] == "tool":
        return "Done."
    tool = next(t["function"] for t in request["tools"] if "Adds" in t["function"]["description"])
    task = next(m["content"] for m in request["messages"] if m["role"] == "user")
    numbers = map(int, re.search(r"Add (\d+) and (\d+)", task).groups())
    arguments = dict(zip(tool["parameters"]["properties"], numbers, strict=True))
    return chat.call(tool["name"], arguments, f"I will use {tool['name']}.")


def titled_run(task, state, model):
    ask(model, "Write a title for this chat.")
    run(task, state, model)


ENV = register_agent("TitledSums", TASKS, titled_run, score=score)
