"""Renders the page. The template escapes every value, and the script only ever sets text."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from hashlib import sha256
from importlib.resources import files
from numbers import Integral, Real
from typing import Any

from jinja2 import Environment, StrictUndefined, Template

from harness_gym.report import findings
from harness_gym.report.behaviour import COUNTS, JUDGED, spelt_out
from harness_gym.report.effects import labels_in
from harness_gym.report.plots import Axis, line_plot_address
from harness_gym.report.rows import Row
from harness_gym.report.sections import Section
from harness_gym.report.summary import Summary
from harness_gym.report.transcripts import TranscriptStore
from harness_space import Space

_SCRIPTS = ("data.js", "viewer.js", "episodes.js", "map.js", "paired.js")
_PARTS_PER_BLOCK = 64
_PAPERS_PAIR = ("S0T2O1C1W2", "S2T1O1C2W0")


def render_page(
    *,
    title: str,
    notes: list[str],
    sections: list[Section],
    summary: Summary,
    space: Space,
    rows: list[Row],
    parts: list[list[int]],
    store: TranscriptStore,
) -> str:
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    encoded = store.encoded()
    return _template().render(
        title=title,
        notes=notes,
        sections=sections,
        summary=summary,
        space=space,
        has_episodes=bool(rows),
        message_chars=store.message_chars,
        style=_asset("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        data=_script_data(summary, space, rows, parts),
        blocks=[
            " ".join(encoded[start : start + _PARTS_PER_BLOCK])
            for start in range(0, len(encoded), _PARTS_PER_BLOCK)
        ],
    )


def _script_data(
    summary: Summary, space: Space, rows: list[Row], parts: list[list[int]]
) -> dict[str, Any]:
    labels = labels_in(space, (row.harness for row in rows))
    # Names and messages repeat, so each is stored once and episodes hold its number.
    strings: dict[str, int] = {}

    def number(text: str) -> int:
        return strings.setdefault(text, len(strings))

    episodes = [
        [
            *map(number, (row.task, row.harness, row.end_reason, row.error or row.detail)),
            None if row.score is None else round(row.score, 4),
            row.turns,
            row.seed,
            int(row.is_reference),
            own_parts,
            number(_stage(row)),
        ]
        for row, own_parts in zip(rows, parts, strict=True)
    ]
    return {
        "strings": list(strings),
        "episodes": episodes,
        "labels": labels,
        "components": [
            {"title": c.title, "realizations": [[r.label, r.title] for r in c.realizations]}
            for c in (space.components if labels else ())
        ],
        "base": space.base.name,
        "papersPair": _PAPERS_PAIR,
        "leading": next((f["where"][0] for f in summary["findings"]), None),
        "partsPerBlock": _PARTS_PER_BLOCK,
    }


def _stage(row: Row) -> str:
    """When in training it was played, if it was."""
    return "" if row.step is None else f"{row.step}{', validation' * row.is_validation}"


def _cell(value: object) -> str:
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, Real) and not isinstance(value, Integral):
        number = float(value)
        return f"{number:.2g}" if 0 < abs(number) < 0.005 else f"{number:z,.3f}"
    return str(value)


def _bounds(terms: list[Mapping[str, Any]]) -> Axis:
    return Axis.around(term[key] for term in terms for key in ("estimate", "low", "high"))


def _asset(name: str) -> str:
    return (files("harness_gym.report") / "assets" / name).read_text(encoding="utf-8")


@cache
def _template() -> Template:
    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "sort_keys": True}
    jinja.filters.update(
        points=findings.points,
        cell=_cell,
        as_dict=asdict,
        spelt_out=spelt_out,
        thousands="{:,}".format,
        kind=lambda item: type(item).__name__,
    )
    jinja.globals.update(
        axis_for=_bounds,
        line_plot_address=line_plot_address,
        gap_in_words=findings.gap_in_words,
        without_findings=findings.without_findings,
        cautions=findings.cautions,
        COUNTS=COUNTS,
        JUDGED=JUDGED,
    )
    return jinja.from_string(_asset("page.html"))
