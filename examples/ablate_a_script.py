"""Finds which paragraphs and tools the agent of refunds.py needs, with a script as its model.

The script knows the 30-day rule only while the system prompt states it.
"""

import json
import re

from refunds import ENV

from harness_gym.evaluation import ablate


def handle_refunds(observation):
    """A policy: takes the prompt's `messages` and `tools`, and gives the next message."""
    system, request, *later = observation["messages"]
    tools = {each["function"]["name"] for each in observation["tools"]}
    order = re.search(r"A-\d+", request["content"])[0]
    rule = re.search(r"(\d+) days", system["content"])
    results = [message["content"] for message in later if message["role"] == "tool"]

    if not results and "get_order" in tools:
        return call("get_order", order)
    if "Refunded." in results:
        return {"role": "assistant", "content": "I have refunded your order."}
    is_late = rule and results and json.loads(results[0])["days_since_delivery"] > int(rule[1])
    if is_late or "refund" not in tools:
        return {"role": "assistant", "content": "I am sorry, but I cannot refund this order."}
    return call("refund", order)


def call(tool, order):
    function = {"name": tool, "arguments": json.dumps({"order_id": order})}
    return {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": f"call_{tool}", "type": "function", "function": function}],
    }


if __name__ == "__main__":
    result = ablate(ENV, handle_refunds, scripted=True, out="runs/refunds-script")
    for part in result["parts"]:
        verdict = "needed" if part["significant"] else "no effect found"
        print(f"{part['name']}: {part['estimate']:+.2f}, {verdict}")
    print("Open runs/refunds-script/report.html")
