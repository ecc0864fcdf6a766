"""A summary as lines for a terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness_gym.envs.core.failures import ORIGINS
from harness_gym.envs.core.transcript import printable
from harness_gym.report.behaviour import spelt_out
from harness_gym.report.causes import causes_in_words
from harness_gym.report.draws import draws_in_words
from harness_gym.report.findings import cautions, gap_in_words, interval, points, without_findings
from harness_gym.report.names import titled
from harness_gym.rollouts.mishaps import mishaps_in_words

_HARNESSES_LISTED = 8


def _score(group: Mapping[str, Any]) -> str:
    if group["score"] is None:
        return "no score"
    bounds = {"low": group["score_low"], "high": group["score_high"]}
    return f"{points(group['score'])} out of 100{interval(bounds)}"


def summary_text(summary: Mapping[str, Any], folder: Path, notes: Sequence[str]) -> str:
    tokens = summary["tokens"]
    lines = [*causes_in_words(summary["causes"]), ""] if summary["causes"] else []
    lines += ["These numbers come from a scripted policy."] * summary["scripted"]
    extra = f" Added under the base harness, to measure its gap: {summary['extra_episodes']:,}."
    lines += notes
    lines.append(
        f"Episodes: {summary['episodes']:,}, of which {summary['unscored']:,} unscored."
        f"{extra * bool(summary['extra_episodes'])} "
        f"Tasks: {summary['tasks']:,}. "
        f"Tokens: {tokens['prompt']:,} read, {tokens['completion']:,} written."
    )
    if summary["errors"]:
        lines.append(f"The commonest reason for no score: {next(iter(summary['errors']))}")
    if origins := summary["error_origins"]:
        arose = (f"{count:,} in {ORIGINS.get(name, name)}" for name, count in origins.items())
        lines.append(f"Failures: {', '.join(arose)}. --verbose shows their tracebacks.")
    if summary["score"] is not None:
        lines.append(f"Score: {_score(summary)}.")
    if mishaps := mishaps_in_words(summary.get("mishaps", {})):
        lines.append(mishaps)
    if not summary["effects"] and len(summary["harnesses"]) <= _HARNESSES_LISTED:
        lines += [
            f"  {titled(name, own['title'])}: {_score(own)}; "
            f"{own['unscored']} of {own['episodes']} episodes unscored"
            for name, own in summary["harnesses"].items()
        ]
    if summary["base_gap"]:
        lines.append(gap_in_words(summary))
    lines.append("")
    found = [f"* {finding['headline']}. {finding['text']}" for finding in summary["findings"]]
    lines += found or [without_findings(summary)]
    lines += cautions(summary)
    lines += draws_in_words(summary.get("draws", ()))
    if (judged := summary["behaviour"]["model_judged"]) and judged["scores"]:
        grades = (f"{spelt_out(name)} {s['estimate']:.2f}" for name, s in judged["scores"].items())
        lines.append(f"Model-judged by {judged['judge']}: {', '.join(grades)}.")
    return printable("\n".join([*lines, "", f"Report: {folder / 'report.html'}"]))
