"""Has a judge pass or fail the deliverables on each weighted item of a JobBench rubric."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from harness_gym.envs.clawgym.task_judge import Judge, ask
from harness_gym.envs.core.family import Ending, Score
from harness_gym.envs.sandbox import WORKSPACE, Sandbox
from harness_gym.envs.sandbox.checker_slots import checker_slot
from harness_gym.envs.sandbox.layout import HOME
from harness_space.text import clip

OUTPUT = "output"

_EXTRACTED = f"{HOME}/deliverables.json"
_MAX_EXTRACTED_BYTES = 64 * 2**20
_ABOUT_A_PICTURE = re.compile(
    r"\b(?:\w*plots?|figures?|visuali[sz]\w+|heatmaps?|histograms?|diagrams?|q-?q)\b", re.IGNORECASE
)
_QUESTION = """\
# The deliverables
{evidence}

# The requirement
{rubric}

# Its criteria
{criteria}

Decide for each criterion whether the deliverables meet it. The meaning counts, not the wording. \
Answer as {{"reasoning": "<the evidence, briefly>", "passed": [<true or false>, ...]}}, with one \
value for each criterion, in order."""


class Item(BaseModel):
    rubric: str
    weight: float = Field(ge=0, le=1e9)
    criterion: list[str] | str = []

    @property
    def criteria(self) -> list[str]:
        listed = [self.criterion] if isinstance(self.criterion, str) else self.criterion
        return listed or [self.rubric]


@dataclass(frozen=True)
class DeliverablesRubric:
    """An item earns its weight only if all its criteria are met."""

    items: Sequence[Item]
    share: float = 1.0

    def score(self, judge: Judge, sandbox: Sandbox, ending: Ending) -> Score:
        # The files are the policy's, so they are parsed in a jail and under its limits.
        program = Path(__file__).with_name("extract.py").read_text(encoding="utf-8")
        command = shlex.join(["python3", "-c", program, f"{WORKSPACE}/{OUTPUT}"])
        with checker_slot():
            reading = sandbox.run(f"{command} >{_EXTRACTED}", sandbox.limits.checker_seconds)
        if reading.stopped or reading.exit_code:
            cause = reading.stopped or clip(reading.stderr, 2000)
            return Score(0.0, f"the deliverables could not be read: {cause}")
        found = json.loads(sandbox.files.read(_EXTRACTED, _MAX_EXTRACTED_BYTES))
        if not found["text"]:
            return Score(0.0, f"there are no deliverables in {OUTPUT}/")
        passed = [_passes(judge, item, found["text"], found["images"]) for item in self.items]
        earned = sum(item.weight for item, met in zip(self.items, passed, strict=True) if met)
        numbers = ", ".join(str(number) for number, met in enumerate(passed, 1) if met)
        return Score(
            earned / sum(item.weight for item in self.items),
            f"model-judged: of {len(passed)} items, passed {numbers or 'none'}",
        )


def _passes(judge: Judge, item: Item, work: str, images: list[str]) -> bool:
    def read(verdict: dict[str, Any]) -> bool:
        passed = verdict.get("passed")
        if not isinstance(passed, list) or list(map(type, passed)) != [bool] * len(item.criteria):
            raise ValueError(f'"passed" must list {len(item.criteria)} values, each true or false')
        return all(passed)

    criteria = "\n".join(f"{number}. {text}" for number, text in enumerate(item.criteria, 1))
    is_pictured = _ABOUT_A_PICTURE.search(f"{item.rubric}\n{criteria}")
    pictures = [{"type": "image_url", "image_url": {"url": url}} for url in images if is_pictured]

    def question(evidence: str) -> str | list[dict[str, Any]]:
        text = _QUESTION.format(evidence=evidence, rubric=item.rubric, criteria=criteria)
        return [{"type": "text", "text": text}, *pictures] if pictures else text

    try:
        return ask(judge, work, question, read)
    except Exception:
        # It may be the policy's pictures that the judge cannot take.
        if not pictures:
            raise
        pictures.clear()
        return ask(judge, work, question, read)
