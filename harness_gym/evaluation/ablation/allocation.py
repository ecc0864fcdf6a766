"""Spends an ablation's budget.

Each variant lacks one part, so a part's effect never depends on which others went with it. A block
is one task under one seed: a few episodes of the whole agent, and one of each variant.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import sqrt

from harness_gym.evaluation.ablation.agent import FULL
from harness_gym.rollouts import Job
from harness_gym.stats import smallest_effect
from harness_space import UsageError
from harness_space.hashing import stable_hash

HELD_OUT_SHARE = 0.25
FEWEST_TO_HOLD_OUT = 8
ROUNDS = (0.45, 0.7, 1.0)
"""The share of the search that is spent by the end of each round."""

_LEAN_SHARE = 0.2
_FEWEST_BLOCKS = 2
_MOST_SURVEYED = 16
_USUAL_EPISODES_FOR_A_PART = 45


def split_tasks(tasks: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Those to measure on, and those held out."""
    held_out = int(len(tasks) * HELD_OUT_SHARE) if len(tasks) >= FEWEST_TO_HOLD_OUT else 0
    return tasks[held_out:], tasks[:held_out]


def repeats_for(variants: int) -> int:
    """The whole agent is in every comparison, and the root is its best share (Dunnett, 1955)."""
    return round(sqrt(variants))


@dataclass(frozen=True)
class Allocation:
    """`search` of the `budget` measure the parts. The rest try a leaner agent."""

    tasks: Sequence[str]
    held_out: Sequence[str]
    parts: int
    budget: int
    search: int
    seed: int

    @classmethod
    def of(
        cls, tasks: Sequence[str], parts: int, budget: int | None, seed: int, spent: int = 0
    ) -> "Allocation":
        budget = _USUAL_EPISODES_FOR_A_PART * (parts + 1) if budget is None else budget
        least = spent + _FEWEST_BLOCKS * (parts + repeats_for(parts))
        if budget < least:
            raise UsageError(
                f"the prompt and the tools make {parts} parts, which need a budget of at least "
                f"{least} episodes; about {_USUAL_EPISODES_FOR_A_PART * (parts + 1)} is usual"
            )
        searched, held_out = split_tasks(tasks)
        search = max(least, budget - int(budget * _LEAN_SHARE)) if held_out else budget
        return cls(searched, held_out, parts, budget, search, seed)

    def blocks_in(self, round_: int, variants: int, spent: int) -> int:
        blocks = int(self.search * ROUNDS[round_] - spent) // (variants + repeats_for(variants))
        return max(blocks, 0 if round_ else _FEWEST_BLOCKS)

    def jobs(
        self, blocks: Iterable[int], variants: Sequence[str], repeats: int, held_out: bool = False
    ) -> list[Job]:
        """Blocks go round the tasks. No job names its round, so a larger budget reuses it."""
        tasks, jobs = self.held_out if held_out else self.tasks, []
        for block in blocks:
            lap, place = divmod(block, len(tasks))
            seed = stable_hash("ablation", self.seed, tasks[place], lap) % 2**31
            jobs += [Job(tasks[place], name, seed) for name in [*[FULL] * repeats, *variants]]
        return jobs

    def survey(self) -> list[Job]:
        """Episodes of the whole agent, in whose requests its parts are found."""
        tasks = self.tasks[: min(_MOST_SURVEYED, max(_FEWEST_BLOCKS, self.budget // 10))]
        return [Job(task, FULL, stable_hash("survey", self.seed, task) % 2**31) for task in tasks]

    def smallest_effect(self) -> float | None:
        """As if the search were even. Its later rounds favour the parts that seem to matter."""
        repeats = repeats_for(self.parts)
        blocks = self.search // (self.parts + repeats)
        return smallest_effect(blocks * repeats, blocks, min(blocks, len(self.tasks)), self.parts)
