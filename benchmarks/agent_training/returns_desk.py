"""A pydantic-ai agent that knows nothing of harness-gym, and the env that is made of it."""

import random

from pydantic_ai import Agent, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import harness_gym

desk = Agent(deps_type=list, instructions="Refund the faulty order.")


@desk.tool
def refund(context: RunContext[list], order: int) -> str:
    """Refund an order."""
    context.deps.append(order)
    return "OK"


def run(task, state, model):
    provider = OpenAIProvider(base_url=model.base_url, api_key=model.api_key)
    chat = OpenAIChatModel(model.name, provider=provider)
    return desk.run_sync(task["prompt"], deps=state, model=chat).output


FAULTY = ("arrived broken", "does not work", "is damaged", "came cracked", "leaks", "is torn")
CORRECTIONS = ("Sorry, I mean", "No wait, it is", "Oops, make that", "My mistake, it was")


def tasks(numbers, count, share_corrected):
    """A customer names a faulty order, and may then correct its number."""
    dice = random.Random(count)
    for _ in range(count):
        order, other = dice.sample(numbers, 2)
        prompt = f"Order {order} {dice.choice(FAULTY)}."
        if dice.random() < share_corrected:
            prompt = (
                f"Order {other} {dice.choice(FAULTY)}. {dice.choice(CORRECTIONS)} order {order}."
            )
        yield {"prompt": prompt, "order": order}


# Imitation sees no correction, and the test has only numbers that training never had.
for name, chosen in {
    "PlainReturns": tasks(range(10, 100, 2), 50, 0),
    "Returns": tasks(range(10, 100, 2), 400, 0.75),
    "NewReturns": tasks(range(11, 100, 2), 100, 0.75),
}.items():
    harness_gym.register_agent(
        name,
        list(chosen),
        run,
        setup=lambda task: [],
        score=lambda task, state, answer: state == [task["order"]],
        solution=lambda task: [("refund", {"order": task["order"]}), "Refunded."],
    )
