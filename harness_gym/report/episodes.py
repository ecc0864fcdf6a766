"""A page's episodes, and their compact form for its script."""

from collections.abc import Iterable
from typing import Any

from harness_gym.report.behaviour import COUNTS, JUDGED, spelt_out
from harness_gym.report.causes import CAUSES
from harness_gym.report.effects import labels_in
from harness_gym.report.phrases import by_name, ending_in_words
from harness_gym.report.rows import Row, row_of, with_distinct_tasks
from harness_gym.report.sections import episodes_address
from harness_gym.report.transcripts import TranscriptStore
from harness_gym.rollouts import EpisodeRecord
from harness_space import Space
from harness_space.text import encodable


class Episodes:
    """`parts` has, for each of `rows`, the numbers of its transcript's parts in `store`."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.parts: list[list[int]] = []
        self.envs: set[str] = set()
        self.store = TranscriptStore()

    def add(self, records: Iterable[EpisodeRecord], run: str = "") -> list[Row]:
        kept = []
        for record in records:
            kept.append((row_of(record, run), self.store.add(record)))
            self.envs.add(record.env)
        # The order in which episodes happened to finish must not show.
        kept.sort(key=lambda pair: _order(pair[0]))
        rows = with_distinct_tasks([row for row, _ in kept])
        self.rows += rows
        self.parts += [parts for _, parts in kept]
        return rows

    @property
    def runs(self) -> list[str]:
        return list(dict.fromkeys(row.run for row in self.rows if row.run))

    def script_data(self, space: Space, has_titles: bool) -> dict[str, Any]:
        # Names and messages repeat, so each is stored once and episodes hold its number.
        strings: dict[str, int] = {}

        def number(text: str) -> int:
            return strings.setdefault(encodable(text), len(strings))

        episodes = [
            [
                list(map(number, _texts(row))),
                None if row.score is None else round(row.score, 4),
                row.turns,
                str(row.seed),
                int(row.is_reference),
                parts,
                [number(name) for name in COUNTS if row.counts.get(name)],
                [number(f"{setting}: {option}") for setting, option in row.draws.items()],
                [row.judged.get(name) for name in JUDGED if row.judged],
            ]
            for row, parts in zip(self.rows, self.parts, strict=True)
        ]
        labels = labels_in(space, (row.harness for row in self.rows)) if has_titles else {}
        endings = sorted({encodable(row.end_reason) for row in self.rows})
        return {
            "strings": list(strings),
            "episodes": episodes,
            "runs": list(map(encodable, self.runs)),
            "labels": labels,
            "components": [
                {"title": c.title, "realizations": [[r.label, r.title] for r in c.realizations]}
                for c in (space.components if labels else ())
            ],
            "base": space.base.name,
            "endings": [[reason, ending_in_words(reason)] for reason in endings],
            "counts": [[name, spelt_out(name)] for name in COUNTS],
            "judged": [[name, spelt_out(name)] for name in JUDGED],
            "causes": [[name, cause.headline] for name, cause in CAUSES.items()],
        }


def transcripts_address(left: Row, right: Row) -> str:
    """Two runs' episodes of one task, side by side. `assets/data.js` makes the same keys."""
    keys = (f"{row.run}.{row.harness}.{row.seed}" for row in (left, right))
    return episodes_address(task=left.task, **dict(zip(("left", "right"), keys, strict=True)))


def _order(row: Row) -> tuple[Any, ...]:
    return by_name(row.task), by_name(row.harness), row.seed, row.is_reference


def _texts(row: Row) -> list[str]:
    stage = "" if row.step is None else f"{row.step}{', validation' * row.is_validation}"
    note = row.error or row.detail
    return [row.task, row.harness, row.end_reason, note, stage, row.cause, row.run]
