"""Plays an ablation: measures the parts, chooses a leaner agent, and tests it on other tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from harness_gym.evaluation.ablation.agent import Agent, Part
from harness_gym.evaluation.ablation.allocation import ROUNDS, Allocation, repeats_for
from harness_gym.evaluation.ablation.scores import Scores
from harness_gym.rollouts import Job
from harness_gym.stats import holm
from harness_gym.stats.estimate import ALPHA
from harness_gym.stats.paired import Change

# In standard errors. A hint costs only more episodes, or a part that need not have stayed.
_A_HINT = 1
_A_FIRST_HINT_OF_LOSS = 0.5
_A_HINT_OF_GAIN = 1.25
_A_CLEAR_LOSS = 2
_BEYOND_DOUBT = 8

_BLOCKS_TO_SHOW_A_HINT = 8
_BLOCKS_TO_TELL_A_SIZE = 24
_MOST_TRIALS = 7
_TRIALS_WORTH_OF_BUDGET = 12
_FEWEST_IN_A_TRIAL = 4


class Capped(Exception):
    """The cap on tokens has been reached."""


@dataclass
class Search:
    """`removed` are the parts that the leaner agent lacks.

    `restored` were each dispensable alone, but not together with those.
    """

    agent: Agent
    allocation: Allocation
    play: Callable[[list[Job]], None]
    scores: Scores
    removed: list[Part] = field(default_factory=list)
    restored: list[Part] = field(default_factory=list)
    _rounds: list[range] = field(default_factory=list)

    def run(self) -> None:
        self._measure()
        if self.scores.are_all_zero():
            return
        self.removed = self._dispensable()
        if self.allocation.held_out:
            self._restore_what_is_missed()
        if self.allocation.held_out and self.removed:
            pairs = range((self.allocation.budget - self.scores.episodes) // 2)
            self.play(
                self.allocation.jobs(pairs, [self.agent.variant(self.removed)], 1, held_out=True)
            )

    def change_without(self, *parts: Part) -> Change | None:
        return self.scores.change(self.agent.variant(parts), self.allocation.tasks)

    def adjusted_p(self) -> dict[Part, float]:
        """Over all the parts, those that were soon let go included."""
        changes = {part: self.change_without(part) for part in self.agent.parts}
        p = {part: c.value.p for part, c in changes.items() if c and c.value.p is not None}
        return dict(zip(p, holm(list(p.values())), strict=True))

    def _measure(self) -> None:
        parts, played = self.agent.parts, 0
        for round_ in range(len(ROUNDS)):
            count = self.allocation.blocks_in(round_, len(parts), self.scores.episodes)
            blocks, played = range(played, played + count), played + count
            self._rounds.append(blocks)
            variants = [self.agent.variant([part]) for part in parts]
            self.play(self.allocation.jobs(blocks, variants, repeats_for(len(parts))))
            parts = self._in_doubt(played)
            if not parts or self.scores.are_all_zero():
                return

    def _in_doubt(self, blocks: int) -> list[Part]:
        """Those with a hint of an effect that is not yet certain, or else all the uncertain."""
        if blocks < _BLOCKS_TO_SHOW_A_HINT:
            return self.agent.parts
        loss = _A_HINT if len(self._rounds) > 1 else _A_FIRST_HINT_OF_LOSS
        uncertain, hinted = [], []
        for part in self.agent.parts:
            change = self.change_without(part)
            if change and change.is_off_zero(_BEYOND_DOUBT) and blocks >= _BLOCKS_TO_TELL_A_SIZE:
                continue
            uncertain.append(part)
            if not change or change.is_below_zero(loss) or change.is_off_zero(_A_HINT_OF_GAIN):
                hinted.append(part)
        return hinted or uncertain

    def _dispensable(self) -> list[Part]:
        """The smallest first. A tool in use stays, since too few tasks may need it to show."""
        adjusted, found = self.adjusted_p(), []
        for part in self.agent.parts:
            change = self.change_without(part)
            if change is None or change.is_below_zero(_A_HINT):
                continue
            is_in_use = part.kind == "tool" and self.scores.calls[part.name]
            if not is_in_use or adjusted.get(part, 1) <= ALPHA:
                found.append(part)
        return sorted(found, key=lambda part: part.tokens)

    def _restore_what_is_missed(self) -> None:
        """Two parts that say the same each seem useless. Bisection finds one to put back."""
        spare = self.allocation.budget - self.allocation.search
        # The first round's tasks come last, since every part has already been spared on those.
        blocks = [*chain(*self._rounds[1:], self._rounds[0])][: spare // _TRIALS_WORTH_OF_BUDGET]
        tried: set[str] = set()

        def trial(parts: Sequence[Part]) -> Change | None:
            if len(parts) > 1 and (variant := self.agent.variant(parts)) not in tried:
                tried.add(variant)
                # The whole agent has already played these blocks.
                self.play(self.allocation.jobs(blocks, [variant], 0))
            return self.change_without(*parts)

        while len(blocks) >= _FEWEST_IN_A_TRIAL and self.removed and len(tried) < _MOST_TRIALS:
            loss = trial(self.removed)
            if loss is None or not loss.is_below_zero(_A_CLEAR_LOSS):
                return
            too_few, enough = 0, len(self.removed)
            while enough - too_few > 1 and len(tried) < _MOST_TRIALS:
                middle = (too_few + enough) // 2
                change = trial(self.removed[middle:])
                if change is None or change.value.estimate < loss.value.estimate / 2:
                    too_few = middle
                else:
                    enough = middle
            self.restored += self.removed[too_few:enough]
            del self.removed[too_few:enough]
