"""A user's own agent, and a scripted policy that needs known parts of it."""

import re
from random import Random

from harness_gym import register_tasks
from support.chat import call

PARAGRAPHS = [
    "You are the support agent of Larkspur Outfitters, a shop for hiking gear.",
    "Be friendly and brief. Use the customer's first name where you know it.",
    "The shop opens from nine to five, Monday to Friday.",
    "Never promise a delivery date. Parcels usually take three to five days.",
    "Always look an order up before you act on it.",
    "Do not discuss other shops, or their prices.",
    "Give the code RF-7 with every refund, or the bank will turn it down.",
    "Gift cards cannot be exchanged for cash.",
    "If a customer is upset, say that you are sorry before anything else.",
    "Format replies like this:\n- what you did\n- what happens next",
    "Templates such as {{ name }} or {% raw %} and tags such as <b> are plain text.",
    "End every conversation by asking whether there is anything else.",
]
PROMPT = "\n\n".join(PARAGRAPHS) + "\n"


def get_order(order_id: int) -> str:
    """Look an order up."""
    return f"Order {order_id} cost {order_id + 10} dollars."


def refund(state, order_id: int, amount: int) -> str:
    """Give the money for an order back."""
    state.append((order_id, amount))
    return "Refunded."


def store_hours() -> str:
    """Say when the shop is open."""
    return "From nine to five."


def register(name="Refunds", tasks=30, **changes):
    arguments = {
        "tasks": [
            {"id": f"t{n}", "prompt": f"Refund order {n}.", "order": n} for n in range(tasks)
        ],
        "tools": [get_order, refund, store_hours],
        "setup": lambda task: [],
        "score": lambda task, state, answer: state == [(task["order"], task["order"] + 10)],
    }
    return register_tasks(name, **arguments | changes)


def order_of(request):
    return int(re.search(r"order (\d+)", request["messages"][1]["content"])[1])


def clerk(chance, seed=0):
    """Looks the order up and refunds it, rightly with `chance(system prompt, order)`."""
    random = Random(seed).random

    def scripted(request):
        messages, order = request["messages"], order_of(request)
        if len(messages) == 2:
            return call("get_order", {"order_id": order})
        if cost := re.search(r"cost (\d+)", messages[-1]["content"]):
            is_right = random() < chance(messages[0]["content"], order)
            return call("refund", {"order_id": order, "amount": int(cost[1]) * is_right})
        return "Done."

    return scripted


def noisy_chance(prompt, order):
    """Tasks pass 70% to 100% of the time, 85% on average, and 40 points less without the code."""
    return 0.7 + 0.06 * (order % 6) - 0.4 * ("RF-7" not in prompt)


TRUE_EFFECTS = {"paragraph 7": -0.4, "get_order": -0.85, "refund": -0.85}
