"""What a tuning run found, and how far the held-out tasks bear it out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from harness_gym.controllers.tuning.problems import TuningProblem
from harness_gym.rollouts import EpisodeRecord
from harness_gym.stats import Estimate, clustered_mean
from harness_gym.storage import formats

# Five tasks all fall one way by chance once in 16 times, which a 95% interval must not hide.
FEWEST_TASKS = 6


@dataclass(frozen=True)
class Tuning:
    """`best` is `candidate` if it `improved` on `start`, and otherwise `start`.

    The estimates are of held-out tasks. `gain` is in reward, and `score_gain` in the plain score.
    A controller that varies with the task is tested as it is, and `candidate` is its usual choice.
    """

    best: str
    start: str
    candidate: str
    improved: bool
    verdict: str
    episodes: int
    unscored: int
    held_out_tasks: int = 0
    start_reward: Estimate | None = None
    candidate_reward: Estimate | None = None
    gain: Estimate | None = None
    score_gain: Estimate | None = None

    def to_dict(self) -> dict[str, Any]:
        return formats.TUNING.stamped(asdict(self))


def judged(
    problem: TuningProblem, searched: Sequence[EpisodeRecord], compared: Sequence[EpisodeRecord]
) -> Tuning:
    start = problem.start
    choices = Counter(problem.recommend(task) for task in problem.held_out or problem.training)
    candidate = choices.most_common(1)[0][0]
    everything = [*searched, *compared]
    counts = len(everything), sum(record.score is None for record in everything)
    pairs = _pairs(problem, compared)
    if not pairs:
        reason = "No pair of held-out episodes was scored" if compared else "Nothing was confirmed"
        if problem.is_capped:
            reason = "The cap on rule violations was reached"
        return Tuning(start, start, candidate, False, f"{reason}, so keep {start}.", *counts)

    tasks = [first.task for first, _ in pairs]
    before, after = ([pair[side].reward or 0.0 for pair in pairs] for side in (0, 1))
    gain = clustered_mean([b - a for a, b in zip(before, after, strict=True)], tasks)
    score_gain = clustered_mean([(b.score or 0) - (a.score or 0) for a, b in pairs], tasks)
    count = len(set(tasks))
    # Rounding, or the clock's jitter, is no reason to change a harness.
    improved = count >= FEWEST_TASKS and gain.low is not None and round(gain.low, 3) > 0
    shown = str(gain)
    if improved and abs(gain.estimate) < 0.01:
        shown = f"{gain.estimate:.4f} [{gain.low:.4f}, {gain.high:.4f}]"
    measured = f"{shown} in reward on {count} held-out tasks"
    who = candidate if len(choices) == 1 else f"The controller (mostly {candidate})"
    if set(choices) == {start}:
        verdict = f"Nothing beat the starting point, {start}: it is still the choice."
    elif improved:
        verdict = f"{who} beats the starting point, {start}, by {measured}."
        if score_gain.estimate <= 0:
            verdict += " The score did not rise; the gain is all in the reward's other terms."
    elif count < FEWEST_TASKS:
        verdict = f"Keep {start}: {who} gains {measured}, and a claim needs {FEWEST_TASKS}."
    else:
        verdict = f"Nothing beat the starting point, so keep {start}. {who} gains {measured}."
    rewards = clustered_mean(before, tasks), clustered_mean(after, tasks)
    best = candidate if improved else start
    return Tuning(
        best, start, candidate, improved, verdict, *counts, count, *rewards, gain, score_gain
    )


def with_unspent(tuning: Tuning, budget: int, is_capped: bool) -> Tuning:
    """Says in the verdict why a run played less than its budget."""
    if tuning.episodes >= budget:
        return tuning
    cause = "where the choice is the start, one episode stands for a pair"
    if is_capped:
        cause = "the search ends at the cap"
    note = f"It played {tuning.episodes} of the budget's {budget} episodes, since {cause}."
    return replace(tuning, verdict=f"{tuning.verdict} {note}")


def _pairs(
    problem: TuningProblem, compared: Sequence[EpisodeRecord]
) -> list[tuple[EpisodeRecord, EpisodeRecord]]:
    """Where the candidate is the start, one episode stands for both."""
    scored = {each.labels["episode"]: each for each in compared if each.score is not None}
    pairs = []
    for number, first in sorted(scored.items()):
        if number % 2 == 0:
            is_same = problem.recommend(first.task) == problem.start
            if (second := first if is_same else scored.get(number + 1)) is not None:
                pairs.append((first, second))
    return pairs
