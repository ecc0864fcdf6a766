"""Renders the page. The templates escape every value, and the script only ever sets text."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template

from harness_gym import __version__
from harness_gym.report import findings, phrases
from harness_gym.report.behaviour import COUNTS, JUDGED, spelt_out
from harness_gym.report.episodes import Episodes
from harness_gym.report.phrases import harness_title
from harness_gym.report.plots import Axis, line_plot_address
from harness_gym.report.rows import Row
from harness_gym.report.sections import Section, cell_text, contrast_address, episodes_address
from harness_gym.report.summary import Summary, are_counted, group_figures, harness_scores
from harness_gym.stats import Scale
from harness_space import Space, load_space

_SCRIPTS = (
    *("data.js", "address.js", "pairs.js", "keys.js", "transcript.js", "viewer.js"),
    *("filters.js", "episodes.js", "map.js", "paired.js", "copy.js"),
)
_PARTS_PER_BLOCK = 64
_MOST_HARNESSES = 60
_PAPERS_PAIR = ("S0T2O1C1W2", "S2T1O1C2W0")


def render_page(
    *,
    title: str,
    notes: Sequence[str],
    sections: Sequence[Section],
    space: Space | None,
    episodes: Episodes,
    summary: Summary | None = None,
    scripted: bool = False,
) -> str:
    """Without a `summary`, the episodes are those of several runs, and nothing pools them.

    Without a `space`, harnesses have only their names.
    """
    has_titles, space = space is not None, space or load_space()
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS), "followAddress(true);"])
    encoded, rows = episodes.store.encoded(), episodes.rows
    found = summary["findings"] if summary else []
    data = episodes.script_data(space, has_titles) | {
        "papersPair": _PAPERS_PAIR,
        "leading": next((finding["where"][0] for finding in found), None),
        "partsPerBlock": _PARTS_PER_BLOCK,
    }
    return _template().render(
        title=title,
        notes=notes,
        sections=sections,
        summary=summary,
        scripted=scripted,
        space=space,
        titles=phrases.realization_titles(space),
        has_episodes=bool(rows),
        has_steps=any(row.step is not None for row in rows),
        played_on=sorted(episodes.envs - {""}) + sorted({row.source for row in rows} - {""}),
        groups=_evaluation_groups(rows, summary, space) if summary else _run_groups(rows, space),
        harnesses=harness_scores(rows, space) if summary else {},
        scale=Scale.of(row.score for row in rows),
        message_chars=episodes.store.message_chars,
        style=_asset("page.css") + _asset("views.css") + _asset("narrow.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        data=data,
        blocks=[
            " ".join(encoded[start : start + _PARTS_PER_BLOCK])
            for start in range(0, len(encoded), _PARTS_PER_BLOCK)
        ],
    )


def _bounds(terms: list[Mapping[str, Any]]) -> Axis:
    return Axis.around(term[key] for term in terms for key in ("estimate", "low", "high"))


def _asset(name: str) -> str:
    return (files("harness_gym.report") / "assets" / name).read_text(encoding="utf-8")


@cache
def _template() -> Template:
    jinja = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "sort_keys": True}
    jinja.filters.update(
        points=phrases.points,
        counted=phrases.counted,
        cell=cell_text,
        as_dict=asdict,
        spelt_out=spelt_out,
        ending=phrases.ending_in_words,
        thousands="{:,}".format,
        kind=lambda item: type(item).__name__,
    )
    jinja.globals.update(
        axis_for=_bounds,
        line_plot_address=line_plot_address,
        episodes_address=episodes_address,
        contrast_address=contrast_address,
        gap_in_words=findings.gap_in_words,
        without_findings=findings.without_findings,
        cautions=findings.cautions,
        COUNTS=COUNTS,
        JUDGED=JUDGED,
        version=__version__,
    )
    return jinja.get_template("page.html")


@dataclass(frozen=True)
class Group:
    """A row of the tables of endings and behaviour. `filters` pick its episodes on the page."""

    label: str
    title: str
    filters: dict[str, str]
    figures: Summary


def _evaluation_groups(rows: list[Row], summary: Summary, space: Space) -> list[Group]:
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
        by_harness = _grouped(rows, "harness")
        for name in summary["harnesses"]:
            figures = group_figures(by_harness[name], has_counts, scale)
            groups.append(Group(name, harness_title(space, name), {"under": name}, figures))
    return groups


def _run_groups(rows: list[Row], space: Space) -> list[Group]:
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
