"""The shop's 16 tools. Their names and arguments are upstream's, so its actions replay as is."""

from typing import Any

from harness_gym.envs.small.world import text_argument as text
from harness_space import ToolSpec


def _ids(description: str) -> dict[str, Any]:
    return {"type": "array", "items": {"type": "string"}, "description": description}


_USER = {"user_id": text("The customer's id, such as ada_lane_1234.")}
_ORDER = {"order_id": text("The order's id with its leading #, such as #W0000000.")}
_PAY = {"payment_method_id": text("One of the customer's ways to pay, such as gift_card_0000000.")}
_ITEMS = {"item_ids": _ids("The ids of items in the order, repeated for each one meant.")}
_SWAP = {
    **_ITEMS,
    "new_item_ids": _ids("For each of those, in the same position, a variant of that product."),
}
_ADDRESS = {
    "address1": text("The first line, such as 12 Elm Street."),
    "address2": text("The second line, such as Suite 3, or empty."),
    "city": text("The town."),
    "state": text("Two letters, such as CO."),
    "country": text("Such as USA."),
    "zip": text("The postal code."),
}
_REASON = {**text("Why it is cancelled."), "enum": ["no longer needed", "ordered by mistake"]}

TRANSFER = ToolSpec(
    "transfer_to_human_agents",
    "Hand over to a person, when the request is beyond what you may do.",
    {"summary": text("What the customer wants.")},
)
READERS = (
    ToolSpec(
        "find_user_id_by_email",
        "Identify customer from mail address, and give their id.",
        {"email": text("The address that they registered.")},
    ),
    ToolSpec(
        "find_user_id_by_name_zip",
        "Identify named customer at a postal code, and give their id.",
        {
            "first_name": text("The given name."),
            "last_name": text("The family name."),
            "zip": _ADDRESS["zip"],
        },
    ),
    ToolSpec("get_user_details", "Show customer profile: address, ways to pay and orders.", _USER),
    ToolSpec("get_order_details", "Show one order: its status, items and payments.", _ORDER),
    ToolSpec(
        "get_product_details",
        "Show product variants, with their options, prices and availability.",
        {"product_id": text("The product's id, which is not an item's id.")},
    ),
    ToolSpec(
        "get_item_details",
        "Show one variant: its options, price and availability.",
        {"item_id": text("The item's id, which is not a product's id.")},
    ),
    ToolSpec("list_all_product_types", "List every product by name, with its id."),
    ToolSpec(
        "calculate",
        "Work out arithmetic, to two decimals.",
        {"expression": text("Numbers, + - * / and parentheses.")},
    ),
    TRANSFER,
)
WRITERS = (
    ToolSpec(
        "cancel_pending_order",
        "Cancel an unsent order, one that is pending, and refund it.",
        {**_ORDER, "reason": _REASON},
    ),
    ToolSpec(
        "modify_pending_order_address",
        "Change shipping address of a pending order.",
        {**_ORDER, **_ADDRESS},
    ),
    ToolSpec(
        "modify_pending_order_payment",
        "Change payment method of a pending order, refunding the old one.",
        {**_ORDER, **_PAY},
    ),
    ToolSpec(
        "modify_pending_order_items",
        "Swap unsent items of a pending order, and settle the difference. Works once an order.",
        {**_ORDER, **_SWAP, **_PAY},
    ),
    ToolSpec(
        "return_delivered_order_items",
        "Request a return of items of a delivered order. Works once an order.",
        {**_ORDER, **_ITEMS, **_PAY},
    ),
    ToolSpec(
        "exchange_delivered_order_items",
        "Request an exchange of items of a delivered order. Works once an order.",
        {**_ORDER, **_SWAP, **_PAY},
    ),
    ToolSpec("modify_user_address", "Change default address of a customer.", {**_USER, **_ADDRESS}),
)
TOOLS = (*READERS, *WRITERS)
