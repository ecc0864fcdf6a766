"""A shop's refunds agent, written with pydantic-ai. It knows nothing of harness-gym."""

from datetime import date

from pydantic_ai import Agent, ModelRetry, RunContext

PROMPT = """\
You answer customers of a shop that sells camping gear. Be brief.

Look an order up before you act. Refund it only if it was delivered 30 days ago or less.

Your final reply must be exactly "STATUS: REFUNDED" or "STATUS: DECLINED"."""

agent = Agent(deps_type=dict, instructions=PROMPT)


@agent.instructions
def today() -> str:
    return f"Today's date is {date.today()}."


@agent.tool
def get_order(context: RunContext[dict], order_id: str) -> dict:
    """Show an order, with the days since it was delivered."""
    return context.deps["orders"].get(order_id, {"error": "no such order"})


@agent.tool
def refund(context: RunContext[dict], order_id: str) -> str:
    """Give the customer their money back for one order."""
    context.deps["refunded"].append(order_id)
    return "Refunded."


@agent.output_validator
def has_a_status(reply: str) -> str:
    if "STATUS: " not in reply:
        raise ModelRetry("End your reply with STATUS: REFUNDED or STATUS: DECLINED.")
    return reply
