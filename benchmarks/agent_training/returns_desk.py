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
SOUND = ("is fine", "works well", "is perfect", "looks great", "is lovely", "was good")


def tasks(numbers, count):
    """Each names a faulty order and a sound one, in either order."""
    dice = random.Random(numbers.start)
    for _ in range(count):
        faulty, sound = dice.sample(numbers, 2)
        said = [f"Order {faulty} {dice.choice(FAULTY)}.", f"Order {sound} {dice.choice(SOUND)}."]
        yield {"prompt": " ".join(dice.sample(said, 2)), "order": faulty}


# No order's number is in both.
for name, numbers, count in (
    ("Returns", range(10, 100, 2), 400),
    ("NewReturns", range(11, 100, 2), 100),
):
    harness_gym.register_agent(
        name,
        list(tasks(numbers, count)),
        run,
        setup=lambda task: [],
        score=lambda task, state, answer: state == [task["order"]],
        solution=lambda task: [("refund", {"order": task["order"]}), "Refunded."],
    )
