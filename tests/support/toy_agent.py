"""The smallest agent program: one bash tool over Chat Completions. Tests copy it and run it."""

import json
import subprocess
import sys
import urllib.request

if __name__ == "__main__":
    if sys.argv[1] == "--version":
        print("my-agent 1.0.0")
        sys.exit()
    flags = dict(argument.split("=", 1) for argument in sys.argv[1:])
    messages = [{"role": "user", "content": flags["--task"]}]
    tools = [{"type": "function", "function": {"name": "bash"}}]
    while True:
        body = json.dumps({"model": "policy", "messages": messages, "tools": tools}).encode()
        with urllib.request.urlopen(f"{flags['--endpoint']}/chat/completions", body) as response:
            messages.append(json.load(response)["choices"][0]["message"])
        if "tool_calls" not in messages[-1]:
            sys.exit(int(messages[-1]["content"] == "Exit with 1."))
        for call in messages[-1]["tool_calls"]:
            command = json.loads(call["function"]["arguments"])["command"]
            output = subprocess.getoutput(command)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
