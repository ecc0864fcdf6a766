"""A customer's scenario as the policy is given it, and the state that it should lead to."""

from contextlib import suppress
from dataclasses import dataclass

from harness_gym.envs.criteria import Draft
from harness_gym.envs.small.world import Refusal, fitted
from harness_gym.envs.tau_retail.files import Entry
from harness_gym.envs.tau_retail.shop import Changes, Database, Shop
from harness_gym.envs.tau_retail.tools import TOOLS, TRANSFER
from harness_space import Briefing, ToolCall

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
