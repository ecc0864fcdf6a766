"""An ablation's result, as `ablation.json` holds it, and in words."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from harness_gym.evaluation.ablation.agent import FULL
from harness_gym.evaluation.ablation.allocation import FEWEST_TO_HOLD_OUT
from harness_gym.report import Result, Section
from harness_gym.report.phrases import CAPPED, interval, points, score_in_words
from harness_gym.report.result import GateFigures
from harness_gym.report.sections import MarkedText, Passage
from harness_gym.rollouts.failure_limit import why_no_score
from harness_gym.stats import Estimate
from harness_gym.storage import formats
from harness_gym.storage.atomic_write import write_atomically

LEAN_PROMPT = "lean-prompt.txt"
TOLERATED_LOSS = 0.1

_METHOD = (
    "Each figure is the score without that part, minus the score with everything, in points "
    "and with a 95% interval over tasks. Coloured parts survive Holm's correction. Those that "
    "are struck out could go. Click a figure for its transcripts."
)
_UNTESTED_NEEDS = (
    "It is only as safe as the tasks are broad: a paragraph that no task puts to the test looks "
    "useless here."
)
_UNEVEN_SHARE = 0.2

_Figure = Annotated[float, Field(strict=True, allow_inf_nan=False)] | None


class _Variant(BaseModel):
    """The change is the variant's score minus the whole agent's."""

    harness: str
    estimate: _Figure = None
    low: _Figure = None
    high: _Figure = None
    p: _Figure = None

    def passage(self, label: str, text: str, is_marked: bool) -> Passage:
        change = None if self.estimate is None else Estimate(self.estimate, self.low, self.high)
        return Passage(label, text, change, (self.harness, FULL), is_marked=is_marked)


class PartEffect(_Variant):
    kind: Literal["paragraph", "tool"]
    name: str
    text: str
    tokens: int
    p_holm: _Figure
    significant: bool
    episodes: int
    unscored: int


class LeanAgent(_Variant):
    prompt: str
    tools: list[str]
    removed: list[str]
    restored: list[str]
    held_out_tasks: int
    tokens_saved_per_request: int
    tokens_saved_per_episode: int | None = None
    share_of_tokens_saved: _Figure = None
    tokens_are_estimated: bool
    outcome: Literal["confirmed", "unclear", "worse", "untested"]

    def in_words(self, parts: int) -> str:
        about = "about " * self.tokens_are_estimated
        saving = f"{about}{self.tokens_saved_per_request:,} tokens a request"
        if (saved := self.tokens_saved_per_episode) is not None:
            share, way = abs(self.share_of_tokens_saved or 0), "more" if saved < 0 else "fewer"
            saving += f", and its episodes take {about}{abs(saved):,} {way} ({share:.0%})"
        said = f"A leaner agent, without {len(self.removed)} of the {parts} parts, saves {saving}. "
        if self.restored:
            kept = ", ".join(self.restored)
            said += f"It keeps {kept}, which could go alone but not with the others. "
        if self.outcome == "untested":
            needs = f"{FEWEST_TO_HOLD_OUT} tasks, and budget to spare"
            return f"{said}It is untested, since holding tasks out takes {needs}."
        loss = f"{points(TOLERATED_LOSS)} points"
        verdicts = {
            "confirmed": f"Confirmed: on these, any loss is under {loss}. {_UNTESTED_NEEDS}",
            "unclear": f"Not confirmed: to rule out a loss of {loss} would take more tasks or a "
            f"larger budget. {_UNTESTED_NEEDS}",
            "worse": "It is worse, so keep the agent that you have.",
        }
        change = f"{points(self.estimate or 0, '+')} points{interval(dict(self))}"
        return (
            f"{said}On {self.held_out_tasks} held-out tasks its score changes by {change}. "
            f"{verdicts[self.outcome]}"
        )


class AblationResult(Result):
    format: str = formats.ABLATION.name
    score: _Figure
    score_low: _Figure
    score_high: _Figure
    episodes: int = Field(gt=0)
    unscored: int
    error: str
    tasks: int
    tokens: dict[str, int]
    parts: list[PartEffect] = Field(min_length=1)
    lean: LeanAgent | None

    def sections(self) -> list[Section]:
        lean, items = self.lean, []
        struck = lean.removed if lean and lean.outcome != "worse" else []
        for kind, title in (("paragraph", "The system prompt"), ("tool", "The tools")):
            if passages := [_passage(p, p.name in struck) for p in self.parts if p.kind == kind]:
                items.append(MarkedText(title, passages))
        sections = [
            Section("Findings", f"{self._findings()} {self._overview()}", replaces_findings=True),
            Section("Each part", _METHOD, items),
        ]
        if lean:
            whole = replace(
                lean.passage("the leaner agent", lean.prompt, lean.outcome == "worse"),
                note=f"has the tools {', '.join(lean.tools)}" if lean.tools else "has no tools",
                copy_label="Copy the prompt" if lean.prompt.strip() else "",
            )
            shown = MarkedText("What is left, and its change on held-out tasks", [whole])
            sections.append(Section("A leaner agent", lean.in_words(len(self.parts)), [shown]))
        return sections

    def brief(self) -> list[Section]:
        parts = MarkedText("Without each part:", [_passage(part, False) for part in self.parts])
        lean = "No leaner agent is proposed."
        if self.lean:
            lean = f"{self.lean.in_words(len(self.parts))} Its prompt is in {LEAN_PROMPT}."
        return [
            Section("", self._overview(), [parts]),
            Section("", self._findings()),
            Section("", lean),
        ]

    @property
    def has_failed(self) -> bool:
        return self.score is None

    def gate_figures(self) -> GateFigures:
        """Needing a part is no fault, so the drop is what a part clearly costs by being there."""
        drops = [(p.significant * (p.estimate or 0), f"because of {p.name}") for p in self.parts]
        worst = max(drops) if all(part.p is not None for part in self.parts) else None
        share = self.unscored / self.episodes
        return GateFigures(self.score, worst, share, CAPPED * self.stopped_at_cap)

    def write(self, folder: Path) -> None:
        super().write(folder)
        if self.lean:
            write_atomically(folder / LEAN_PROMPT, self.lean.prompt)
        else:
            (folder / LEAN_PROMPT).unlink(missing_ok=True)

    def cautions(self) -> list[str]:
        """What could make the figures mislead."""
        said = [why_no_score(self.episodes, self.unscored)]
        if self.unscored:
            said.append(f"One reason for no score: {self.error}")
        uneven = ", ".join(
            part.name
            for part in self.parts
            if part.unscored > _UNEVEN_SHARE * (part.episodes + part.unscored)
        )
        if uneven and not said[0]:
            said.append(f"Many episodes without {uneven} are unscored, which may bias them.")
        return list(filter(None, said))

    def _overview(self) -> str:
        counts = (
            f"Episodes: {self.episodes:,}, of which {self.unscored:,} unscored. "
            f"Tasks measured on: {self.tasks:,}."
        )
        score = f"The whole agent scores {score_in_words(dict(self))}. "
        return counts if self.score is None else score + counts

    def _findings(self) -> str:
        changes = {p.name: p.estimate or 0 for p in self.parts if p.low is not None}
        if not changes:
            return "There are too few scored tasks for an interval, so nothing was tested."
        if self.score == 0 and not any(changes.values()):
            return (
                "Every episode scored zero, which says nothing about the parts, so the run stopped."
            )
        said, clear = [], [part.name for part in self.parts if part.significant]
        clear.sort(key=lambda name: -abs(changes[name]))
        for sign, verb in ((-1, "needs"), (1, "does better without")):
            if named := [
                f"{n} ({points(changes[n], '+')})" for n in clear if sign * changes[n] > 0
            ]:
                said.append(f"The agent {verb} {', '.join(named)}.")
        if losses := [-p.low for p in self.parts if p.low is not None and not p.significant]:
            said.append(
                f"No {'other ' * bool(said)}part has an effect that survives the correction, "
                f"though the intervals allow a loss of up to {points(max(0, *losses))} points."
            )
        return " ".join(said)


def _passage(part: PartEffect, is_struck: bool) -> Passage:
    note = f"about {part.tokens:,} tokens, {part.episodes:,} episodes"
    passage = part.passage(part.name, part.text, part.significant)
    return replace(passage, note=note, is_struck=is_struck)
