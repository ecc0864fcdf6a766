"""An evaluation's result, which is the summary of its report."""

from collections.abc import Mapping, Sized
from typing import Any, Self

from pydantic import Field, SkipValidation

from harness_gym.envs.core.failures import ORIGINS
from harness_gym.report import Finding, Report, Result, Section
from harness_gym.report.behaviour import spelt_out
from harness_gym.report.draws import draws_in_words
from harness_gym.report.findings import cautions, gap_in_words, without_findings
from harness_gym.report.phrases import CAPPED, score_in_words, titled, unplayed_in_words
from harness_gym.report.result import GateFigures
from harness_gym.rollouts.diagnostics import mishaps_in_words
from harness_gym.stats import Scale

_HARNESSES_LISTED = 8


class EvaluationResult(Result, arbitrary_types_allowed=True):
    """The page shows the summary by itself, so `sections` are only those that a caller added."""

    report: SkipValidation[Report] = Field(exclude=True)
    unplayed: str = ""

    @classmethod
    def of(cls, report: Report, asked: Sized | None = None) -> Self:
        """`asked` are the episodes of the whole run, which the report may have only some of."""
        shared = ("format", "model", "scripted", "causes", "left_out")
        return cls(
            report=report,
            notes=report.notes,
            unplayed=unplayed_in_words(report.played, asked),
            **{name: report.summary[name] for name in shared},
        )

    def to_dict(self) -> dict[str, Any]:
        return self.report.summary

    def own_report(self) -> Report:
        return self.report

    def sections(self) -> list[Section]:
        return self.report.sections

    def brief(self) -> list[Section]:
        summary, added = self.report.summary, self.sections()
        if any(section.replaces_findings for section in added):
            return added
        found = [Finding(each["headline"], each["text"]) for each in summary["findings"]]
        said = [without_findings(summary)] * (not found) + cautions(summary)
        said += draws_in_words(summary.get("draws", ()))
        if (judged := summary["behaviour"]["model_judged"]) and (scores := judged["scores"]):
            grades = (f"{spelt_out(name)} {s['estimate']:.2f}" for name, s in scores.items())
            said.append(f"Model-judged by {judged['judge']}: {', '.join(grades)}.")
        overview = [Finding("", line) for line in _overview(summary, self.report.scale) if line]
        found += [Finding("", line) for line in said]
        return [Section("", items=overview), Section("", items=found), *added]

    @property
    def has_failed(self) -> bool:
        return self.report.summary["score"] is None

    def gate_figures(self) -> GateFigures:
        summary = self.report.summary
        share = summary["unscored"] / summary["episodes"]
        incomplete = CAPPED if self.stopped_at_cap else self.unplayed
        return GateFigures(summary["score"], _worst_drop(summary), share, incomplete)


def _overview(summary: Mapping[str, Any], scale: Scale) -> list[str]:
    tokens = summary["tokens"]
    extra = f" Added under the base harness, to measure its gap: {summary['extra_episodes']:,}."
    lines = [
        f"Episodes: {summary['episodes']:,}, of which {summary['unscored']:,} unscored."
        f"{extra * bool(summary['extra_episodes'])} "
        f"Tasks: {summary['tasks']:,}. "
        f"Tokens: {tokens['prompt']:,} read, {tokens['completion']:,} written."
    ]
    if summary["errors"]:
        lines.append(f"The commonest reason for no score: {next(iter(summary['errors']))}")
    if origins := summary["error_origins"]:
        arose = (f"{count:,} in {ORIGINS.get(name, name)}" for name, count in origins.items())
        lines.append(f"Failures: {', '.join(arose)}. --verbose shows their tracebacks.")
    if summary["score"] is not None:
        lines.append(f"Score: {score_in_words(summary, scale)}.")
    if not scale.is_known:
        lines.append("A point is a hundredth of that scale, and no share of 100.")
    lines.append(mishaps_in_words(summary["mishaps"]))
    if not summary["effects"] and len(summary["harnesses"]) <= _HARNESSES_LISTED:
        lines += [
            f"  {titled(name, own['title'])}: {score_in_words(own, scale)}; "
            f"{own['unscored']} of {own['episodes']} episodes unscored"
            for name, own in summary["harnesses"].items()
        ]
    return [*lines, gap_in_words(summary)] if summary["base_gap"] else lines


def _worst_drop(summary: Mapping[str, Any]) -> tuple[float, str] | None:
    """By realization where the design separates them all, and else by whole harnesses."""
    effects, played = summary["effects"], summary["realizations"]
    components = {label.rstrip("0123456789") for label in played}
    if effects and len(effects) == len(played) - len(components):
        return max((-term["estimate"], f"under {label}") for label, term in effects.items())
    scores = {name: own["score"] for name, own in summary["harnesses"].items()}
    if None in scores.values():
        return None
    worst = min(scores, key=scores.__getitem__)
    if gap := summary["base_gap"]:
        return gap["base"] - scores[worst], f"under {worst}"
    return (max(scores.values()) - scores[worst], f"under {worst}") if len(scores) > 1 else None
