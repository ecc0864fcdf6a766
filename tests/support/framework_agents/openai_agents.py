"""Responses, streamed and chained by `previous_response_id`, with a handoff and a typed output."""

from agents import Agent, OpenAIProvider, RunConfig, RunContextWrapper, Runner, function_tool
from pydantic import BaseModel


class Receipt(BaseModel):
    cents: int


@function_tool
def look_up_order(context: RunContextWrapper, order_id: str) -> str:
    """Gives what was paid for an order.

    Args:
        order_id: The order's number.
    """
    return f'Order "{order_id}":\npaid {context.context["orders"][order_id]} cents'


@function_tool
def issue_refund(context: RunContextWrapper, order_id: str, cents: int) -> str:
    """Pays money back to the customer.

    Args:
        order_id: The order's number.
        cents: How much to pay back.
    """
    context.context["refunds"].append([order_id, cents])
    return "Refunded."


refunds = Agent(
    name="Refunds",
    handoff_description="Deals with unwanted orders.",
    instructions="Call look_up_order, and then issue_refund for all that was paid.",
    tools=[look_up_order, issue_refund],
    output_type=Receipt,
)
front_desk = Agent(name="Front desk", instructions="Pass the customer on.", handoffs=[refunds])


async def answer(prompt, shop, base_url, api_key, model):
    provider = OpenAIProvider(base_url=base_url, api_key=api_key)
    config = RunConfig(model=model, model_provider=provider, tracing_disabled=True)
    result = Runner.run_streamed(
        front_desk, prompt, context=shop, run_config=config, auto_previous_response_id=True
    )
    async for _ in result.stream_events():
        pass
    return str(result.final_output.cents)
