"""The kinds of chore. Each is a function from a seeded generator to one task."""

from collections.abc import Callable
from random import Random

from harness_gym.envs.clawgym.starter.chore import Chore
from harness_gym.envs.clawgym.starter.kinds import tables

KINDS: dict[str, Callable[[Random], Chore]] = {
    "sales_totals": tables.sales_totals,
}
