"""Plays the same solution of one task under two harnesses, and prints what a model would see."""

import json

import gymnasium as gym

import harness_gym  # noqa: F401  (registers the env ids)

CONTACT = {
    "name": "Jun Berg",
    "company": "Elm Freight",
    "email": "jun.berg@elm.example",
    "phone": "803-555-0128",
    "status": "active",
}

with gym.make("HarnessScaled-CRM-v0") as env:
    for harness in ("S0T0O0C0W0", "S1T2O2C0W1"):
        observation, info = env.reset(seed=0, options={"task": "create-000", "harness": harness})
        # `action_for` writes a call in whatever names this harness gives the tool.
        call = env.unwrapped.action_for("create_contact", **CONTACT)
        observation, *_ = env.step(call)
        _, reward, *_ = env.step("I added Jun Berg.")

        print(f"===== {harness}")
        for message in observation["messages"]:
            print(f"[{message['role']}] {message['content'][:300]}")
            for each in message.get("tool_calls", ()):
                print(json.dumps(each["function"]))
        print(f"reward: {reward}\n")
