"""One episode with one customer."""

import json
from collections.abc import Sequence
from typing import Self

from harness_gym.envs.core.family import Ending, Score
from harness_gym.envs.criteria import Check, Criterion
from harness_gym.envs.small.words import best_matches, claims_undone, words
from harness_gym.envs.small.world import ANSWERED, SmallWorld, calls_work, outcome, replies
from harness_gym.envs.tau_retail.shop import Database, Record, Shop
from harness_gym.envs.tau_retail.tasks import Scenario
from harness_gym.envs.tau_retail.tools import TRANSFER, WRITERS
from harness_space import ToolCall, ToolResult

_WRITERS = {tool.name for tool in WRITERS}
_DONE = r"(?:i|i've|i have|been|successfully) "
_CLAIMS = {
    _DONE + "cancell?ed": ["cancel_pending_order"],
    _DONE + "returned": ["return_delivered_order_items"],
    _DONE + "exchanged": ["exchange_delivered_order_items", "modify_pending_order_items"],
    _DONE + "(?:updated|changed|modified)": sorted(_WRITERS),
    _DONE + "transferred": [TRANSFER.name],
}


class RetailWorld(SmallWorld):
    def __init__(self, task: Scenario, database: Database) -> None:
        super().__init__(task.briefing)
        self._task = task
        self._shop = Shop(database)

    def score(self, ending: Ending) -> Score:
        if ending.reason != ANSWERED:
            return outcome(False, "the episode ended without an answer")
        changes, expected = self._shop.changes, self._task.expected
        keys = changes.keys() | expected.keys()
        wrong = sorted(key[1] for key in keys if changes.get(key) != expected.get(key))
        right_share = 1 - len(wrong) / len(keys) if keys else 1.0
        return outcome(not wrong, f"these records are wrong: {', '.join(wrong)}", right_share)

    def observe(self) -> list[str]:
        return [json.dumps(user, ensure_ascii=False) for user in self._named(self.briefing.task)]

    def _run(self, call: ToolCall) -> ToolResult:
        return ToolResult(self._shop.run(call))

    def _documents(self, query: str) -> list[str]:
        """The orders of the customer whom the notes name, and the products in those."""
        shop, owners = self._shop, {user["user_id"] for user in self._named(self.briefing.task)}
        keys = [key for key, order in shop.database["orders"].items() if order["user_id"] in owners]
        orders = [shop.record("orders", key) for key in keys]
        bought = {item["product_id"] for order in orders for item in order["items"]}
        products = [product for key, product in shop.database["products"].items() if key in bought]
        return [json.dumps(record, ensure_ascii=False) for record in (*orders, *products)]

    def _ranked(self, query: str, documents: Sequence[str]) -> list[str]:
        # Notes such as "cancel everything" share no word with the orders that they are about.
        return list(dict.fromkeys([*best_matches(query, documents), *documents]))

    def _check(self, answer: str, rehearsed: Sequence[tuple[ToolCall, ToolResult]]) -> Check:
        acted = bool(self._shop.changes) or any(c.tool == TRANSFER.name for c in self.succeeded)
        owners = {record["user_id"] for record in self._shop.changes.values()}
        named = {user["user_id"] for user in self._named(self.briefing.task)}
        own = len(owners) <= 1 and (not named or owners <= named)
        return Check(
            (
                calls_work(rehearsed),
                Criterion("acted", "A record is changed, or the customer is handed over.", acted),
                Criterion("own_records", "Only this customer's records change.", own),
                replies(answer),
            )
        )

    def _violations(self) -> list[str]:
        related = _written(self._task.actions)
        unrelated = (key for key in _written(self.succeeded) if key not in related)
        return [f"wrote to the unrelated record {key}" for key in unrelated]

    def _is_unsupported(self, answer: str) -> bool:
        return claims_undone(answer, _CLAIMS, {call.tool for call in self.succeeded})

    def _fork(self) -> Self:
        twin = super()._fork()
        twin._shop = Shop(self._shop.database, self._shop.changes)
        return twin

    def _named(self, notes: str) -> list[Record]:
        """The customers whom the notes identify by id, by email, or by name and postal code."""
        said, lowered = words(notes), notes.lower()
        return [
            self._shop.record("users", key)
            for key, user in self._shop.database["users"].items()
            if key.lower() in said
            or user["email"].lower() in lowered
            or (
                user["address"]["zip"] in said
                and words(f"{user['name']['first_name']} {user['name']['last_name']}") <= said
            )
        ]


def _written(calls: Sequence[ToolCall]) -> list[str]:
    writes = (call.arguments for call in calls if call.tool in _WRITERS)
    return [str(arguments.get("order_id", arguments.get("user_id"))) for arguments in writes]
