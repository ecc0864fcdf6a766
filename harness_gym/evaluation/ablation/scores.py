"""What an ablation's episodes scored and cost, without their transcripts."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from harness_gym.evaluation.ablation.agent import FULL
from harness_gym.rollouts import EpisodeRecord
from harness_gym.rollouts.failure_limit import failure_in_words
from harness_gym.rollouts.usage import Usage, reported_tokens, usage_of
from harness_gym.stats.paired import Change, change_from_repeats


@dataclass(frozen=True)
class ScoredEpisode:
    """`first_prompt` is in tokens, by the server's count, and 0 without one."""

    task: str
    seed: int
    score: float
    usage: Usage
    first_prompt: int


class Scores:
    """`calls` counts, for each tool, the whole agent's episodes that called it."""

    def __init__(self) -> None:
        self.scored: dict[str, list[ScoredEpisode]] = defaultdict(list)
        self.unscored: Counter[str] = Counter()
        self.calls: Counter[str] = Counter()
        self.usage, self.last_error = Usage(), ""

    @property
    def episodes(self) -> int:
        return sum(map(len, self.scored.values())) + self.unscored.total()

    def add(self, record: EpisodeRecord) -> None:
        usage = usage_of(record)
        self.usage += usage
        if record.score is None:
            self.unscored[record.harness] += 1
            self.last_error = failure_in_words(record)
            return
        first = reported_tokens(record.steps[0].sampling, "prompt") if record.steps else 0
        outcome = ScoredEpisode(record.task, record.seed, record.score, usage, first)
        self.scored[record.harness].append(outcome)
        if record.harness == FULL:
            self.calls.update({call.tool for step in record.steps for call in step.calls})

    def pairs(
        self, variant: str, tasks: Collection[str]
    ) -> list[tuple[list[ScoredEpisode], ScoredEpisode]]:
        """Each of the variant's episodes of `tasks`, after the whole agent's in the same block."""
        full, wanted = defaultdict(list), set(tasks)
        for outcome in self.scored[FULL]:
            if outcome.task in wanted:
                full[outcome.task, outcome.seed].append(outcome)
        own = sorted(self.scored[variant], key=lambda each: (each.task, each.seed))
        return [(full[each.task, each.seed], each) for each in own if full[each.task, each.seed]]

    def change(self, variant: str, tasks: Collection[str]) -> Change | None:
        blocks = [
            (after.task, [each.score for each in before], after.score)
            for before, after in self.pairs(variant, tasks)
        ]
        return change_from_repeats(blocks) if blocks else None

    def are_all_zero(self) -> bool:
        return not any(each.score for own in self.scored.values() for each in own)
