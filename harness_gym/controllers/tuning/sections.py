"""A tuning run's part of the report."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from harness_gym.controllers.optimisers.effects import EffectsModel
from harness_gym.controllers.tuning.outcome import Tuning
from harness_gym.controllers.tuning.problems import TuningProblem
from harness_gym.report import LinePlot, Section, Series, Table
from harness_gym.report.sections import Cell
from harness_gym.rollouts import EpisodeRecord

_POINTS = 20
_FEWEST_IN_A_POINT = 5


def tuning_sections(
    problem: TuningProblem,
    tuning: Tuning,
    searched: Sequence[EpisodeRecord],
    compared: Sequence[EpisodeRecord],
) -> list[Section]:
    searched = [record for record in searched if record.score is not None]
    compared = [record for record in compared if record.score is not None]
    rows: list[list[Cell]] = [
        [f"Reward of the start, {tuning.start}", tuning.start_reward],
        [f"Reward of the candidate, {tuning.candidate}", tuning.candidate_reward],
        ["Gain in reward", tuning.gain],
        ["Gain in score", tuning.score_gain],
    ]
    tables = [Table("Held-out tasks", ["measure", "mean [95% interval]"], rows)] if compared else []
    if terms := sorted({term for record in (*searched, *compared) for term in record.terms}):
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
        tables.append(Table("The reward's terms", ["episodes", *terms], means))
    sections = [Section("Result", tuning.verdict, tables)]
    if len(searched) > 1:
        text = "The search's own episodes, on training tasks, with its exploration included."
        sections.append(
            Section("Learning curve", text, [_curve(searched), _effects(problem, searched)])
        )
    return sections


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
