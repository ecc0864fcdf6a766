"""An agent that hands each locker to a sub-agent, and a scripted policy for both."""

import json
import re
import urllib.request

from harness_gym import register_agent
from harness_space.parsing.reply import text_of
from support.chat import call

CODES = {"1": "tulip", "2": "aster"}


def run(task, state, model):
    def loop(system, user, name="", description="", tool=None):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        parameters = {"type": "object", "properties": {"locker": {"type": "string"}}}
        function = {"name": name, "description": description, "parameters": parameters}
        tools = {"tools": [{"type": "function", "function": function}]} if tool else {}
        headers = {"Authorization": f"Bearer {model.api_key}", "Content-Type": "application/json"}
        while True:
            body = json.dumps({"model": model.name, "messages": messages, **tools}).encode()
            request = urllib.request.Request(f"{model.base_url}/chat/completions", body, headers)
            with urllib.request.urlopen(request) as response:
                messages.append(reply := json.load(response)["choices"][0]["message"])
            if not reply.get("tool_calls"):
                return reply["content"]
            for each in reply["tool_calls"]:
                result = tool(json.loads(each["function"]["arguments"])["locker"])
                messages.append({"role": "tool", "tool_call_id": each["id"], "content": result})

    def ask_porter(locker):
        question = f"Find the code of locker {locker}."
        return loop("You are the porter.", question, "look_up", "Read the book.", CODES.get)

    loop("Write a title for this request.", task["prompt"])
    return loop("You run the desk.", task["prompt"], "ask_porter", "Ask for a code.", ask_porter)


def register():
    tasks = [f"Give {who} the codes of both lockers." for who in ("Ada", "Ben")]
    return register_agent(
        "Desk", tasks, run, score=lambda task, state, answer: answer == "tulip, aster"
    )


def scripted(observation):
    """As the porter, it calls its tool by the plain name, whatever is shown."""
    messages = observation["messages"]
    if not observation["tools"]:
        return "Locker codes"
    if results := " ".join(text_of(each) for each in messages if each["role"] == "tool"):
        return ", ".join(code for code in CODES.values() if code in results) or "I found none."
    if asked := re.search(r"of locker (\d)", text_of(messages[1])):
        return call("look_up", {"locker": asked[1]})
    functions = (tool["function"] for tool in observation["tools"])
    tool = next(each for each in functions if "Ask for" in each["description"])
    (argument,) = tool["parameters"]["properties"]
    replies = [call(tool["name"], {argument: locker}, "", f"call_{locker}") for locker in CODES]
    return {**replies[0], "tool_calls": [reply["tool_calls"][0] for reply in replies]}
