"""The episodes as CSV, one to a row."""

import csv
from io import StringIO

from harness_gym.envs.core.transcript import printable
from harness_gym.report.behaviour import COUNTS, JUDGED
from harness_gym.report.effects import labels_in
from harness_gym.report.rows import Row
from harness_gym.report.summary import are_counted
from harness_space import Space

_FIELDS = (
    *("source", "task", "harness", "seed", "score", "end_reason", "turns"),
    *("prompt_tokens", "completion_tokens", "is_reference", "error", "detail", "final_message"),
)
# With their full-width forms, which some spreadsheets treat alike.
_STARTS_A_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def episodes_csv(rows: list[Row], space: Space) -> str:
    labels = labels_in(space, (row.harness for row in rows))
    keys = [component.key for component in space.components] if labels else []
    counts = list(COUNTS) if are_counted(rows, space) else []
    judged = list(JUDGED) if any(row.judge for row in rows) else []
    stage = ["step", "is_validation"] if any(row.step is not None for row in rows) else []
    own = sorted({name for row in rows for name in row.labels})
    text = StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    header = ["episode", *_FIELDS, *keys, *counts, *(f"model_judged_{name}" for name in judged)]
    writer.writerow(map(_inert, [*header, *stage, *(f"label_{name}" for name in own)]))
    for number, row in enumerate(rows):
        cells = [number, *(getattr(row, name) for name in _FIELDS), *labels.get(row.harness, ())]
        cells += [*map(row.counts.get, counts), *map(row.judged.get, judged)]
        cells += [getattr(row, name) for name in stage] + [*map(row.labels.get, own)]
        writer.writerow(map(_inert, cells))
    return text.getvalue()


def _inert(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell.replace("\r\n", "\n"))
    return f"'{text}" if text.lstrip().startswith(_STARTS_A_FORMULA) else text
