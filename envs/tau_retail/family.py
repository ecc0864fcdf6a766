"""The TauRetail family, its customers' scenarios, and its world: one episode with one customer."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from harness_gym.envs.core.family import Ending, Runtime, Score
from harness_gym.envs.criteria import Check, Criterion, Draft
from harness_gym.envs.small.family import SPLITS, Selection, SmallFamily, Tasks
from harness_gym.envs.small.words import best_matches, claims_undone, words
from harness_gym.envs.small.world import (
    ANSWERED,
    Refusal,
    SmallWorld,
    calls_work,
    fitted,
    outcome,
    replies,
)
from harness_gym.envs.tau_retail.dataset import DATASET, Entry, read_domain
from harness_gym.envs.tau_retail.shop import Changes, Database, Record, Shop
from harness_gym.envs.tau_retail.tools import TOOLS, TRANSFER, WRITERS
from harness_space import Briefing, ToolCall, ToolResult

_ADAPTATION = (
    "You serve a shop's customer, who cannot reply to you. You have their own notes instead, in "
    "which 'you' means the customer. Work out what they would settle on, take their confirmation "
    "as given, and do it if the shop's policy allows. End by telling them what you did."
)


@dataclass(frozen=True)
class Scenario:
    """`actions` are upstream's, of which some fail; the solution has those that succeed."""

    id: str
    briefing: Briefing
    actions: tuple[ToolCall, ...]
    expected: Changes
    solution: Draft
    subtype: str = "retail"


def scenario(entry: Entry, database: Database, policy: str) -> Scenario:
    notes = entry.user_scenario.instructions
    parts = {
        "Who you are": notes.known_info,
        "Why you are calling": notes.reason_for_call,
        "What you do not know": notes.unknown_info,
        "How you behave": notes.task_instructions,
    }
    lines = [f"{label}: {text}" for label, text in parts.items() if text and text.strip(". ")]
    # Harnesses rename tools, so the policy must not name one.
    policy = policy.replace(TRANSFER.name, "the tool that hands over to a person").strip()
    rules = (_ADAPTATION, f"Follow the shop's policy:\n\n{policy}")
    briefing = Briefing("\n".join(["The customer's notes:", *lines]), TOOLS, rules)

    listed = entry.evaluation_criteria.actions
    actions = tuple(fitted(ToolCall(action.name, action.arguments), TOOLS) for action in listed)
    shop, succeeded = Shop(database), []
    for action in actions:
        with suppress(Refusal):
            shop.run(action)
            succeeded.append(action)
    solution = Draft("I have dealt with your request.", tuple(succeeded))
    return Scenario(entry.id, briefing, actions, shop.changes, solution)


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


_UPSTREAM_TEST_IDS = (
    "5 9 12 17 18 26 27 32 33 36 38 39 40 42 45 49 51 53 55 56 60 61 62 64 65 68 70 71 74 77 79 86 "
    "90 94 97 100 101 102 108 111"
)


class TauRetail(SmallFamily[Scenario]):
    """`tasks` is `tau-retail`, a folder or an archive, with `:train` or `:test` for a split.

    Tasks that are won by doing nothing are left out; `:idle` gives those alone, and `:all` both.
    """

    domain = DATASET.name
    subtypes = ("retail",)

    def __init__(self, tasks: Tasks = None, runtime: Runtime | None = None) -> None:
        selection = Selection.of(tasks, self.domain, (*SPLITS, "idle", "all"))
        self._database, entries, policy = read_domain(selection.path)
        scenarios = (scenario(entry, self._database, policy) for entry in entries)
        super().__init__(selection, scenarios, set(_UPSTREAM_TEST_IDS.split()))
        self.source += " (adapted)"
        if selection.part != "all":
            idle = selection.part == "idle"
            self.task_ids = [i for i in self.task_ids if bool(self.task(i).expected) != idle]

    def open(self, task_id: str, seed: int) -> RetailWorld:
        return RetailWorld(self.task(task_id), self._database)
