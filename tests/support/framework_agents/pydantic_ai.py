"""Chat Completions, with an output that must come through a tool and is sent back if it is bad."""

from pydantic import BaseModel, Field
from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


class Receipt(BaseModel):
    """Closes the case."""

    cents: int = Field(description="How much was paid back.")


agent = Agent(
    system_prompt=["You deal with unwanted orders.", "Refund all that was paid."],
    instructions="Call look_up_order, and then issue_refund.",
    deps_type=dict,
    output_type=Receipt,
)


@agent.tool
def look_up_order(context: RunContext[dict], order_id: str) -> str:
    """Gives what was paid for an order.

    Args:
        order_id: The order's number.
    """
    return f'Order "{order_id}":\npaid {context.deps["orders"][order_id]} cents'


@agent.tool
def issue_refund(context: RunContext[dict], order_id: str, cents: int) -> str:
    """Pays money back to the customer.

    Args:
        order_id: The order's number.
        cents: How much to pay back.
    """
    context.deps["refunds"].append([order_id, cents])
    return "Refunded."


@agent.output_validator
def check_receipt(context: RunContext[dict], receipt: Receipt) -> Receipt:
    if receipt.cents != sum(cents for _, cents in context.deps["refunds"]):
        raise ModelRetry("The receipt does not match the refunds.")
    return receipt


def answer(prompt, shop, base_url, api_key, model):
    chat = OpenAIChatModel(model, provider=OpenAIProvider(base_url=base_url, api_key=api_key))
    return str(agent.run_sync(prompt, model=chat, deps=shop).output.cents)
