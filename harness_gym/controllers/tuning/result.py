"""What a tuning run found, and how far the held-out tasks bear it out."""

from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from statistics import fmean
from typing import Self

import numpy as np

from harness_gym.controllers.effects import EffectsModel
from harness_gym.controllers.tuning.problems import TuningProblem
from harness_gym.report import Finding, LinePlot, Result, Section, Series, Table
from harness_gym.report.sections import Cell
from harness_gym.rollouts import EpisodeRecord
from harness_gym.stats import Estimate, clustered_mean, paired_comparison
from harness_gym.storage import formats

# Five tasks all fall one way by chance once in 16 times, which a 95% interval must not hide.
FEWEST_TASKS = 6
_POINTS = 20
_FEWEST_IN_A_POINT = 5

Pair = tuple[EpisodeRecord, EpisodeRecord]
Side = dict[tuple[str, int], float]


class Tuning(Result):
    """`best` is `candidate` if it `improved` on `start`, and otherwise `start`.

    The estimates are of held-out tasks. `gain` is in reward, and `score_gain` in the plain score.
    A controller that varies with the task is tested as it is, and `candidate` is its usual choice.
    """

    format: str = formats.TUNING.name
    best: str
    start: str
    candidate: str
    improved: bool = False
    verdict: str
    episodes: int
    unscored: int
    held_out_tasks: int = 0
    start_reward: Estimate | None = None
    candidate_reward: Estimate | None = None
    gain: Estimate | None = None
    score_gain: Estimate | None = None
    _legend: str = ""
    _details: Sequence[Section] = ()

    @classmethod
    def of(
        cls,
        problem: TuningProblem,
        searched: Sequence[EpisodeRecord],
        compared: Sequence[EpisodeRecord],
    ) -> Self:
        choices = Counter(problem.recommend(task) for task in problem.held_out or problem.training)
        reason = "No pair of held-out episodes was scored" if compared else "Nothing was confirmed"
        if problem.is_capped:
            reason = "The cap on rule violations was reached"
        tuning = cls(
            best=problem.start,
            start=problem.start,
            candidate=choices.most_common(1)[0][0],
            verdict=f"{reason}, so keep {problem.start}.",
            episodes=len(searched) + len(compared),
            unscored=sum(record.score is None for record in (*searched, *compared)),
        )
        searched, compared = (
            [record for record in each if record.score is not None] for each in (searched, compared)
        )
        tuning._judge(_pairs(problem, compared), set(choices))
        tuning._legend = problem.legend
        tuning._details = _terms(searched, compared) + _learning(problem, searched)
        return tuning

    def explain_unspent(self, budget: int, is_capped: bool) -> None:
        if self.episodes < budget:
            cause = "where the choice is the start, one episode stands for a pair"
            self.verdict += (
                f" It played {self.episodes} of the budget's {budget} episodes, "
                f"since {'the search ends at the cap' if is_capped else cause}."
            )

    def sections(self) -> list[Section]:
        return [*self.brief(), *self._details]

    def brief(self) -> list[Section]:
        rows: list[list[Cell]] = [
            [f"Reward of the start, {self.start}", self.start_reward],
            [f"Reward of the candidate, {self.candidate}", self.candidate_reward],
            ["Gain in reward", self.gain],
            ["Gain in score", self.score_gain],
        ]
        tables = [Table("Held-out tasks", ["measure", "mean [95% interval]"], rows)]
        counts = f"Episodes: {self.episodes:,}, of which {self.unscored:,} unscored. {self._legend}"
        overview = Finding("", counts.strip())
        return [Section("Result", self.verdict, [overview, *tables * bool(self.gain)])]

    @property
    def has_failed(self) -> bool:
        return self.unscored == self.episodes

    def _judge(self, pairs: Sequence[Pair], choices: set[str]) -> None:
        before, after = _sides(pairs, "reward")
        rewards = paired_comparison(before, after, task_of=itemgetter(0))
        scores = paired_comparison(*_sides(pairs, "score"), task_of=itemgetter(0))
        if rewards is None or scores is None:
            return
        gain, count, start = rewards.change, rewards.tasks, self.start
        self.gain, self.score_gain, self.held_out_tasks = gain, scores.change, count
        self.start_reward, self.candidate_reward = (
            clustered_mean(side.values(), [task for task, _ in side]) for side in (before, after)
        )
        # Rounding, or the clock's jitter, is no reason to change a harness.
        self.improved = count >= FEWEST_TASKS and gain.low is not None and round(gain.low, 3) > 0
        self.best, shown = self.candidate if self.improved else start, str(gain)
        if self.improved and abs(gain.estimate) < 0.01:
            shown = f"{gain.estimate:.4f} [{gain.low:.4f}, {gain.high:.4f}]"
        measured = f"{shown} in reward on {count} held-out tasks"
        who = self.candidate if len(choices) == 1 else f"The controller (mostly {self.candidate})"
        if choices == {start}:
            verdict = f"Nothing beat the starting point, {start}: it is still the choice."
        elif self.improved:
            verdict = f"{who} beats the starting point, {start}, by {measured}."
            if scores.change.estimate <= 0:
                verdict += " The score did not rise; the gain is all in the reward's other terms."
        elif count < FEWEST_TASKS:
            verdict = f"Keep {start}: {who} gains {measured}, and a claim needs {FEWEST_TASKS}."
        else:
            verdict = f"Nothing beat the starting point, so keep {start}. {who} gains {measured}."
        self.verdict = verdict


def _pairs(problem: TuningProblem, compared: Sequence[EpisodeRecord]) -> list[Pair]:
    """Where the candidate is the start, one episode stands for both."""
    scored, pairs = {each.labels["episode"]: each for each in compared}, []
    for number, first in sorted(scored.items()):
        if number % 2 == 0:
            is_same = problem.recommend(first.task) == problem.start
            if (second := first if is_same else scored.get(number + 1)) is not None:
                pairs.append((first, second))
    return pairs


def _sides(pairs: Sequence[Pair], figure: str) -> tuple[Side, Side]:
    first, second = (
        {(pair[0].task, n): getattr(pair[side], figure) for n, pair in enumerate(pairs)}
        for side in (0, 1)
    )
    return first, second


def _terms(searched: Sequence[EpisodeRecord], compared: Sequence[EpisodeRecord]) -> list[Section]:
    terms = sorted({term for record in (*searched, *compared) for term in record.terms})
    groups = {
        "search": searched,
        "start": [record for record in compared if record.labels["episode"] % 2 == 0],
        "candidate": [record for record in compared if record.labels["episode"] % 2],
    }
    means: list[list[Cell]] = [
        [name, *(fmean(record.terms.get(term, 0.0) for record in group) for term in terms)]
        for name, group in groups.items()
        if group
    ]
    table = Table("", ["episodes", *terms], means)
    return [Section("The reward's terms", items=[table])] if terms else []


def _learning(problem: TuningProblem, searched: Sequence[EpisodeRecord]) -> list[Section]:
    if len(searched) < 2:
        return []
    text = (
        "The search's own episodes, on training tasks, with its exploration included. The page's "
        "overall scores pool them with the rest; only the Result section is held out."
    )
    return [Section("Learning curve", text, [_curve(searched), _effects(problem, searched)])]


def _curve(records: Sequence[EpisodeRecord]) -> LinePlot:
    count = min(_POINTS, max(2, len(records) // _FEWEST_IN_A_POINT))
    blocks = np.array_split(np.arange(len(records)), count)
    ends = [float(block[-1] + 1) for block in blocks]
    series = [
        Series(name, ends, [fmean(getattr(records[n], name) for n in block) for block in blocks])
        for name in ("reward", "score")
    ]
    return LinePlot("Means of successive episodes", series, "episodes", "mean")


def _effects(problem: TuningProblem, records: Sequence[EpisodeRecord]) -> Table:
    model = EffectsModel(problem.levels)
    coded = model.rows([problem.action(record.harness) for record in records])
    for record, row in zip(records, coded, strict=True):
        model.add(record.task, row, record.reward or 0.0)
    posterior, start = model.settled(), problem.action(problem.start)
    own = [int(level) for level in np.unravel_index(start, problem.levels)]
    rows: list[list[Cell]] = []
    for factor, labels in enumerate(problem.labels):
        for level, label in enumerate(labels):
            if level != own[factor]:
                changed = np.ravel_multi_index(
                    [*own[:factor], level, *own[factor + 1 :]], model.levels
                )
                first, second = model.rows([start, int(changed)])
                rows.append([label, posterior.estimate(second - first)])
    return Table("One change to the start, as modelled", ["change", "reward [95% credible]"], rows)
