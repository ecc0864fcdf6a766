"""Anthropic's Messages, in a graph whose first node forces a tool."""

from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

RULES = ("system", "Call look_up_order, and then issue_refund. End with the number of cents.")


def answer(prompt, shop, base_url, api_key, model):
    @tool(parse_docstring=True)
    def look_up_order(order_id: str) -> str:
        """Gives what was paid for an order.

        Args:
            order_id: The order's number.
        """
        return f'Order "{order_id}":\npaid {shop["orders"][order_id]} cents'

    @tool(parse_docstring=True)
    def issue_refund(order_id: str, cents: int) -> str:
        """Pays money back to the customer.

        Args:
            order_id: The order's number.
            cents: How much to pay back.
        """
        shop["refunds"].append([order_id, cents])
        return "Refunded."

    tools = [look_up_order, issue_refund]
    chat = ChatAnthropic(model=model, base_url=base_url, api_key=api_key, max_tokens=1000)

    def node(tool_choice):
        bound = chat.bind_tools(tools, tool_choice=tool_choice)
        return lambda state: {"messages": [bound.invoke([RULES, *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_node("look_up", node("look_up_order"))
    graph.add_node("decide", node("auto"))
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "look_up")
    graph.add_conditional_edges("look_up", tools_condition)
    graph.add_conditional_edges("decide", tools_condition)
    graph.add_edge("tools", "decide")
    return str(graph.compile().invoke({"messages": [("user", prompt)]})["messages"][-1].text)
