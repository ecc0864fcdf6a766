"""Finds which paragraphs and tools the agent of refunds.py needs, with a script as its model.

The script knows the 30-day rule only while the system prompt states it, and gives a status only
if it is asked for one.
"""

import json
import re

from refunds import ENV

from harness_gym.evaluation import ablate


def handle_refunds(observation):
    """A policy: takes the prompt's `messages` and `tools`, and gives the next message."""
    messages = observation["messages"]
    tools = {each["function"]["name"] for each in observation.get("tools", ())}
    told = " ".join(each["content"] for each in messages if each["role"] in ("system", "user"))
    order, rule = re.search(r"A-\d+", told)[0], re.search(r"(\d+) days", told)
    results = [message["content"] for message in messages if message["role"] == "tool"]

    def say(text, status):
        return {"role": "assistant", "content": text + f" STATUS: {status}" * ("STATUS" in told)}

    if not results and "get_order" in tools:
        return call("get_order", order)
    if "Refunded." in results:
        return say("I have refunded your order.", "REFUNDED")
    is_late = rule and results and json.loads(results[0])["days_since_delivery"] > int(rule[1])
    if is_late or "refund" not in tools:
        return say("I am sorry, but I cannot refund this order.", "DECLINED")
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
