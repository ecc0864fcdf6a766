"""An agent's prompt, tasks, tools and check, made into envs."""

from pathlib import Path
from typing import Annotated

import harness_gym


def get_order(state, order_id: Annotated[str, "The order's id, such as A-100."]):
    """Show an order, with the days since it was delivered."""
    return state["orders"][order_id]


def refund(state, order_id: Annotated[str, "The order's id, such as A-100."]):
    """Give the customer their money back for one order."""
    state["refunded"].append(order_id)
    return "Refunded."


def get_opening_hours():
    """Say when the shop is open."""
    return "Monday to Friday, 9 to 5."


def setup(task):
    return {"orders": {task["order"]: {"days_since_delivery": task["days"]}}, "refunded": []}


def score(task, state, answer):
    return state["refunded"] == ([task["order"]] if task["days"] <= 30 else [])


TASKS = [
    {"prompt": f"Please refund order A-{n}.", "order": f"A-{n}", "days": 3 + 11 * (n - 100) % 57}
    for n in range(100, 140)
]
TOOLS = [get_order, refund, get_opening_hours]
PROMPT = Path(__file__).with_name("refunds_prompt.txt")
ENV = harness_gym.register_tasks("Refunds", TASKS, TOOLS, prompt=PROMPT, setup=setup, score=score)
