"""A command's spending, and the models that it may ask: none, in a dry run."""

from typing import TYPE_CHECKING

from harness_gym import runs
from harness_gym.rollouts import Policy
from harness_gym.rollouts.spending import Plan, Spending
from harness_gym.runs.cost_estimate import CostEstimate, StandIn, estimate_cost

if TYPE_CHECKING:
    from harness_gym.cli.model_flags import ModelFlags, SecondModel
    from harness_gym.cli.spending_flags import SpendingFlags


class DryRunOver(Exception):
    def __init__(self, forecast: CostEstimate) -> None:
        self.forecast = forecast


class CommandSpending(Spending):
    def __init__(self, flags: "SpendingFlags") -> None:
        super().__init__(flags.token_cap, flags.prices)
        self._flags, self.stand_in = flags, StandIn()
        self._uncounted: list[str] = []

    def policy(self, model: "ModelFlags", tools: bool = True, asides: bool = False) -> Policy:
        """`asides` says that requests without tools are no turns, as in a black box."""
        self.stand_in = StandIn(asides, model.max_tokens)
        return self.stand_in if self._flags.dry_run else model.policy(tools)

    def second_model(self, flags: "SecondModel", policy: "ModelFlags") -> Policy | None:
        if flags.is_given:
            self._uncounted.append(flags.role.replace("-", " "))
            if self._flags.dry_run:
                return StandIn()
        return flags.build(policy)

    def expect(self, plan: Plan) -> None:
        if self._flags.dry_run:
            own = runs.Plan(plan.jobs, at_most=plan.at_most, smallest_effect=plan.smallest_effect)
            turns = self._flags.assume_turns
            raise DryRunOver(estimate_cost(own, plan.setup, plan.records, self.stand_in, turns))
        super().expect(plan)

    def announcement(self, to_play: int) -> str:
        words = super().announcement(to_play)
        advice = "--dry-run estimates the cost, and --token-cap limits it."
        return " ".join([words, *self.uncounted_in_words(), *[advice] * (not self.token_cap)])

    def uncounted_in_words(self) -> list[str]:
        return [f"The {role}'s tokens come on top." for role in self._uncounted]
