"""The groups of episodes that the tables of endings and behaviour have a row for."""

from collections import defaultdict
from dataclasses import dataclass

from harness_gym.report.names import harness_title
from harness_gym.report.rows import Row
from harness_gym.report.scale import Scale
from harness_gym.report.summary import Summary, are_counted, group_figures
from harness_space import Space

_MOST_HARNESSES = 60


@dataclass(frozen=True)
class Group:
    """`filters` pick its episodes on the page."""

    label: str
    title: str
    filters: dict[str, str]
    figures: Summary


def evaluation_groups(rows: list[Row], summary: Summary, space: Space) -> list[Group]:
    """All, and then each realization that varies; for outside harnesses, each harness."""
    rows = [row for row in rows if not row.is_reference]
    has_counts, scale = bool(summary["behaviour"]["counts"]), Scale.of(row.score for row in rows)
    groups = [Group("All", "", {}, group_figures(rows, has_counts, scale))]
    played = summary["realizations"]
    for component in space.components:
        own = [each for each in component.realizations if each.label in played]
        if len(own) > 1:
            groups += [Group(r.label, r.title, {"under": r.label}, played[r.label]) for r in own]
    if not played and 1 < len(summary["harnesses"]) <= _MOST_HARNESSES:
        for name, some in sorted(_grouped(rows, "harness").items()):
            figures = group_figures(some, has_counts, scale)
            groups.append(Group(name, harness_title(space, name), {"under": name}, figures))
    return groups


def run_groups(rows: list[Row], space: Space) -> list[Group]:
    rows = [row for row in rows if not row.is_reference]
    has_counts, scale = are_counted(rows, space), Scale.of(row.score for row in rows)
    return [
        Group(run, "", {"run": run}, group_figures(own, has_counts, scale))
        for run, own in _grouped(rows, "run").items()
    ]


def _grouped(rows: list[Row], field: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[getattr(row, field)].append(row)
    return groups
