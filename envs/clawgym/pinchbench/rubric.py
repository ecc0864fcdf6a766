"""Has a judge score what the policy did against a PinchBench rubric."""

import json
from dataclasses import dataclass
from typing import Any

from harness_gym.envs.clawgym.task_judge import Judge, ask
from harness_gym.envs.core.family import Ending, Score
from harness_gym.envs.sandbox import Sandbox
from harness_space.text import clip

_EVIDENCE_CHARS, _ARGUMENT_CHARS, _RESULT_CHARS = 60_000, 20_000, 600
_QUESTION = """\
# The request
{prompt}

# What a good agent would do
{expected}

# Rubric
{criteria}

# What this agent did
{evidence}

Give each criterion a score from 0 to 1, and combine them by the rubric's weights. Be strict: \
acceptable work earns about 0.65, only excellent work earns 1, and wasted steps cost marks. Answer \
as {{"scores": {{"<criterion>": <number>}}, "total": <number>, "notes": "<why, briefly>"}}."""


@dataclass(frozen=True)
class TranscriptRubric:
    """The judge sees canonical calls and the answer, so it cannot tell which harness was used."""

    prompt: str
    expected: str
    criteria: str
    share: float

    def score(self, judge: Judge, sandbox: Sandbox, ending: Ending) -> Score:
        lines = [
            f"Call: {call.tool} "
            f"{clip(json.dumps(call.arguments, ensure_ascii=False), _ARGUMENT_CHARS)}\n"
            f"Result: {clip(call.output, _RESULT_CHARS)}"
            for step in ending.steps
            for call in step.calls
            if call.status in ("ok", "failed")
        ]
        lines.append(f"Answer: {ending.final_message or '(none)'}")
        work = clip("\n".join(lines), _EVIDENCE_CHARS)
        return ask(judge, work, self._question, _read_total)

    def _question(self, evidence: str) -> str:
        return _QUESTION.format(
            prompt=self.prompt, expected=self.expected, criteria=self.criteria, evidence=evidence
        )


def _read_total(verdict: dict[str, Any]) -> Score:
    total = verdict.get("total")
    if isinstance(total, bool) or not isinstance(total, int | float) or not 0 <= total <= 1:
        raise ValueError('"total" must be a number from 0 to 1')
    notes = clip(ascii(verdict.get("notes", "")), 1000)
    return Score(float(total), f"model-judged {total:.3g}: {notes}")
