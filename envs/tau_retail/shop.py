"""The shop's database, and what each tool does to it. The calculator has no powers, to be quick."""

import ast
import json
import math
import operator
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from harness_gym.envs.small.world import Refusal
from harness_space import ToolCall

Record = dict[str, Any]
Database = Mapping[str, Mapping[str, Record]]
Changes = dict[tuple[str, str], Record]


class Shop:
    """`changes` holds the records that differ from the database, which all episodes share."""

    def __init__(self, database: Database, changes: Changes | None = None) -> None:
        self.database = database
        self.changes: Changes = dict(changes or {})

    def record(self, table: str, key: str) -> Record:
        if key not in self.database[table]:
            raise Refusal(f"No {table.removesuffix('s')} has that id.")
        return self.changes.get((table, key), self.database[table][key])

    def users(self) -> list[Record]:
        return [self.record("users", key) for key in self.database["users"]]

    def run(self, call: ToolCall) -> str:
        """The call must fit one of the tools. A refusal changes nothing."""
        transaction = _Transaction(self)
        result = getattr(transaction, call.tool)(**call.arguments)
        for (table, key), record in transaction.edited.items():
            self.changes[table, key] = record
            if record == self.database[table][key]:
                del self.changes[table, key]
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


class _Transaction:
    """Has a method for each tool, which works on copies of the records that it edits."""

    def __init__(self, shop: Shop) -> None:
        self._shop = shop
        self.edited: Changes = {}

    def find_user_id_by_email(self, email: str) -> str:
        return _first_id([u for u in self._shop.users() if u["email"].lower() == email.lower()])

    def find_user_id_by_name_zip(self, first_name: str, last_name: str, zip: str) -> str:
        return _first_id(
            [
                user
                for user in self._shop.users()
                if user["name"]["first_name"].lower() == first_name.lower()
                and user["name"]["last_name"].lower() == last_name.lower()
                and user["address"]["zip"] == zip
            ]
        )

    def get_user_details(self, user_id: str) -> Record:
        return self._shop.record("users", user_id)

    def get_order_details(self, order_id: str) -> Record:
        return self._shop.record("orders", order_id)

    def get_product_details(self, product_id: str) -> Record:
        return self._shop.record("products", product_id)

    def get_item_details(self, item_id: str) -> Record:
        for product in self._shop.database["products"].values():
            if item_id in product["variants"]:
                return dict(product["variants"][item_id])
        raise Refusal("No item has that id.")

    def list_all_product_types(self) -> Record:
        products = self._shop.database["products"]
        return dict(sorted((product["name"], key) for key, product in products.items()))

    def calculate(self, expression: str) -> str:
        return calculate(expression)

    def transfer_to_human_agents(self, summary: str) -> str:
        return "The customer has been handed over."

    def cancel_pending_order(self, order_id: str, reason: str) -> Record:
        order = self._order(order_id, "pending")
        for entry in list(order["payment_history"]):
            self._settle(order, "refund", entry["amount"], entry["payment_method_id"])
        order.update(status="cancelled", cancel_reason=reason)
        return order

    def modify_pending_order_address(self, order_id: str, **address: str) -> Record:
        order = self._order(order_id, "pending", "pending (item modified)")
        order["address"] = address
        return order

    def modify_pending_order_payment(self, order_id: str, payment_method_id: str) -> Record:
        order = self._order(order_id, "pending", "pending (item modified)")
        if [entry["transaction_type"] for entry in order["payment_history"]] != ["payment"]:
            raise Refusal("The order's history must be exactly one payment.")
        paid = order["payment_history"][0]
        if paid["payment_method_id"] == payment_method_id:
            raise Refusal("The order is already paid that way.")
        self._settle(order, "payment", paid["amount"], payment_method_id)
        self._settle(order, "refund", paid["amount"], paid["payment_method_id"])
        return order

    def modify_pending_order_items(
        self, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
    ) -> Record:
        order = self._order(order_id, "pending")
        swaps, rise = self._swaps(order, item_ids, new_item_ids)
        for item, variant in swaps:
            if item["item_id"] == variant["item_id"]:
                raise Refusal("Each new item must differ from the one that it replaces.")
            item.update({field: variant[field] for field in ("item_id", "price", "options")})
        self._settle(order, "payment" if rise > 0 else "refund", abs(rise), payment_method_id)
        order["status"] = "pending (item modified)"
        return order

    def return_delivered_order_items(
        self, order_id: str, item_ids: list[str], payment_method_id: str
    ) -> Record:
        order = self._order(order_id, "delivered")
        original = [entry["payment_method_id"] for entry in order["payment_history"][:1]]
        method = self._method(order, payment_method_id)
        if method["source"] != "gift_card" and payment_method_id not in original:
            raise Refusal("A refund goes to the original payment method or to a gift card.")
        _items(order, item_ids)
        order.update(
            status="return requested",
            return_items=sorted(item_ids),
            return_payment_method_id=payment_method_id,
        )
        return order

    def exchange_delivered_order_items(
        self, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
    ) -> Record:
        order = self._order(order_id, "delivered")
        _, rise = self._swaps(order, item_ids, new_item_ids)
        self._method(order, payment_method_id, charge=rise)
        order.update(
            status="exchange requested",
            exchange_items=sorted(item_ids),
            exchange_new_items=sorted(new_item_ids),
            exchange_payment_method_id=payment_method_id,
            exchange_price_difference=rise,
        )
        return order

    def modify_user_address(self, user_id: str, **address: str) -> Record:
        user = self._edit("users", user_id)
        user["address"] = address
        return user

    def _edit(self, table: str, key: str) -> Record:
        if (table, key) not in self.edited:
            self.edited[table, key] = deepcopy(self._shop.record(table, key))
        return self.edited[table, key]

    def _order(self, order_id: str, *statuses: str) -> Record:
        order = self._edit("orders", order_id)
        if order["status"] not in statuses:
            raise Refusal(f"The order's status is '{order['status']}', not '{statuses[0]}'.")
        return order

    def _method(self, order: Record, key: str, charge: float = 0) -> Record:
        methods: dict[str, Record] = self._edit("users", order["user_id"])["payment_methods"]
        if key not in methods:
            raise Refusal("The customer has no such payment method.")
        if methods[key]["source"] == "gift_card" and methods[key]["balance"] < charge:
            raise Refusal("The gift card's balance is too low.")
        return methods[key]

    def _settle(self, order: Record, kind: str, amount: float, key: str) -> None:
        charge = amount if kind == "payment" else -amount
        method = self._method(order, key, charge)
        if method["source"] == "gift_card":
            method["balance"] = round(method["balance"] - charge, 2)
        entry = {"transaction_type": kind, "amount": amount, "payment_method_id": key}
        order["payment_history"].append(entry)

    def _swaps(
        self, order: Record, old_ids: list[str], new_ids: list[str]
    ) -> tuple[list[tuple[Record, Record]], float]:
        """Each item with its new variant, and the rise in price."""
        if len(old_ids) != len(new_ids):
            raise Refusal("The two lists of items must be equally long.")
        # Sorted, so that the order in which the pairs are given leaves no mark.
        pairs = sorted(zip(old_ids, new_ids, strict=True))
        swaps = []
        for item, (_, new) in zip(_items(order, [old for old, _ in pairs]), pairs, strict=True):
            variant = self._shop.record("products", item["product_id"])["variants"].get(new)
            if variant is None or not variant["available"]:
                raise Refusal(f"{new} is not an available variant of that product.")
            swaps.append((item, variant))
        return swaps, round(sum(variant["price"] - item["price"] for item, variant in swaps), 2)


def _items(order: Record, ids: list[str]) -> list[Record]:
    if not ids:
        raise Refusal("Name at least one item.")
    left, taken = list(order["items"]), []
    for key in ids:
        index = next((i for i, item in enumerate(left) if item["item_id"] == key), None)
        if index is None:
            raise Refusal(f"The order does not hold that many of the item {key}.")
        taken.append(left.pop(index))
    return taken


def _first_id(users: list[Record]) -> str:
    if not users:
        raise Refusal("No customer matches.")
    return str(users[0]["user_id"])


_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def calculate(expression: str) -> str:
    try:
        if re.fullmatch(r"[0-9+\-*/(). ]{1,1000}", expression):
            value = _value(ast.parse(expression.strip(), mode="eval").body)
            if math.isfinite(value):
                return str(round(value, 2))
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError):
        pass
    raise Refusal("That has no value. Use only numbers, + - * / and parentheses.")


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.UnaryOp(op=sign, operand=operand):
            return -_value(operand) if isinstance(sign, ast.USub) else _value(operand)
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left), _value(right))
    raise ValueError("not arithmetic")
