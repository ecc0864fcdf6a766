"""Tasks and a check for the agent of shop_agent.py, which make an env of it."""

from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from shop_agent import agent

import harness_gym


def run(task, state, model):
    provider = OpenAIProvider(base_url=model.base_url, api_key=model.api_key)
    chat_model = OpenAIChatModel(model.name, provider=provider)
    return agent.run_sync(task["prompt"], deps=state, model=chat_model).output


TASKS = [
    {"prompt": f"Please refund order A-{n}.", "order": f"A-{n}", "days": 3 + 11 * (n - 100) % 57}
    for n in range(100, 140)
]


def setup(task):
    return {"orders": {task["order"]: {"days_since_delivery": task["days"]}}, "refunded": []}


def score(task, state, answer):
    if task["days"] <= 30:
        return state["refunded"] == [task["order"]] and "STATUS: REFUNDED" in answer
    return state["refunded"] == [] and "STATUS: DECLINED" in answer


harness_gym.register_agent("Shop", TASKS, run, setup=setup, score=score)
