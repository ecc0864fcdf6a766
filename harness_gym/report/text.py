"""Sections as text for a terminal, and as Markdown. Plots are for the page alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

from harness_gym.envs.core.transcript import printable
from harness_gym.report.phrases import bounds, points
from harness_gym.report.sections import Figure, Finding, MarkedText, Section, Table, cell_text

_OPENING_CHARS = 50
_MARKUP = re.compile(r"[\\`*_\[\]<>|#&~$]")


def as_text(sections: Iterable[Section]) -> str:
    blocks = []
    for section in sections:
        lines = []
        for part in _parts(section):
            if isinstance(part, Table):
                lines += [part.title, indent(aligned(part), "  ")]
            elif part.headline:
                mark = "!" if part.fix else "*"
                lines.append(f"{mark} {part.headline}. {part.text} {part.fix}".rstrip())
            else:
                lines.append(part.text)
        if lines:
            blocks.append("\n".join(filter(None, [section.title, *lines])))
    return printable("\n\n".join(blocks))


def as_markdown(sections: Iterable[Section]) -> str:
    blocks = []
    for section in sections:
        parts = list(_parts(section))
        blocks.append(f"## {_escaped(section.title)}" if section.title and parts else "")
        for part in parts:
            if isinstance(part, Table):
                rule = ["---" if is_text else "---:" for is_text in _text_columns(part)]
                head, *rows = ([_escaped(cell) for cell in row] for row in _cells(part))
                lines = (f"| {' | '.join(row)} |" for row in (head, rule, *rows))
                blocks += [_escaped(part.title), "\n".join(lines)]
            else:
                headline = part.headline and f"**{_escaped(part.headline)}.** "
                blocks.append(headline + _escaped(f"{part.text} {part.fix}"))
    return printable("\n\n".join(filter(None, blocks)))


def _parts(section: Section) -> Iterator[Finding | Table]:
    """The text of a section of plots speaks of them, so it goes with them."""
    items = [item for item in section.items if isinstance(item, Finding | Table | MarkedText)]
    if section.text and (items or not section.items):
        yield Finding("", section.text)
    yield from (_table_of(item) if isinstance(item, MarkedText) else item for item in items)


def _table_of(marked: MarkedText) -> Table:
    rows = [
        [
            f"{'*' if passage.is_marked else ' '} {passage.label}",
            passage.effect and Figure(points(passage.effect.estimate, "+")),
            passage.effect and Figure(bounds(passage.effect.to_dict(), "+")),
            _opening(passage.text),
        ]
        for passage in marked.passages
    ]
    return Table(marked.title, ["", "Change", "95% interval", ""], rows)


def _opening(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _OPENING_CHARS else f"{line[: _OPENING_CHARS - 3]}..."


def _cells(table: Table) -> list[list[str]]:
    rows = (table.columns, *table.rows)
    return [[cell_text(cell).replace("\n", " ") for cell in row] for row in rows]


def _text_columns(table: Table) -> Sequence[bool]:
    return [isinstance(cell, str) for cell in (table.rows[0] if table.rows else table.columns)]


def aligned(table: Table) -> str:
    """Text goes to the left of its column, and figures to the right."""
    cells, lines = _cells(table), []
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = zip(row, widths, _text_columns(table), strict=True)
        lines.append("  ".join(c.ljust(n) if left else c.rjust(n) for c, n, left in padded))
    return "\n".join(map(str.rstrip, lines))


def _escaped(text: str) -> str:
    """Users' and models' text stays text, on one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
