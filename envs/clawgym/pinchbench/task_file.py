"""Reads one PinchBench task: YAML front matter, then Markdown sections."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field

from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.clawgym.task_files import MAX_TEXT_BYTES, breaking_one_task
from harness_gym.storage.json_files import read_text, validated

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*\n(.*)", re.DOTALL)
_HEADING = re.compile(
    r"^## (Prompt|Expected Behavior|Grading Criteria|Automated Checks|LLM Judge Rubric"
    r"|Additional Notes)[^\S\n]*$".replace(" ", r"[^\S\n]+"),
    re.MULTILINE | re.IGNORECASE,
)
_ANY_HEADING = re.compile(r"##\s+\S")
_CODE = re.compile(r"^```python[ \t]*\n(.*?)^```", re.DOTALL | re.MULTILINE)


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class InlineFile(_Part):
    path: str
    content: str


class AssetFile(_Part):
    source: str
    dest: str


class Weights(_Part):
    automated: float = Field(0.5, ge=0)
    llm_judge: float = Field(0.5, ge=0)


class PromptTurn(_Part):
    prompt: str


class FrontMatter(_Part):
    category: str = ""
    grading_type: Literal["automated", "hybrid", "llm_judge"] = "automated"
    grading_weights: Weights | None = None
    workspace_files: list[InlineFile | AssetFile] | None = None
    sessions: list[PromptTurn | str] | None = None


@dataclass(frozen=True)
class TaskFileText:
    """`sections` go by their headings in lower case."""

    front: FrontMatter
    sections: dict[str, str]

    @property
    def grader(self) -> str:
        found = _CODE.search(self.sections.get("automated checks", ""))
        return found[1] if found else ""


@breaking_one_task()
def read_task_file(path: Path) -> TaskFileText:
    parts = _FRONT_MATTER.match(read_text(path, MAX_TEXT_BYTES))
    if parts is None:
        raise BrokenTask(f"{path} must start with YAML front matter between two lines of ---")
    try:
        front = yaml.safe_load(f"\n{parts[1]}")
    except Exception as error:
        # For a value that does not fit its tag, PyYAML raises whatever Python does.
        cause = " ".join(str(error).split())
        raise BrokenTask(f"{path}: the front matter is not valid YAML: {cause}") from error
    _, *pieces = _HEADING.split(parts[2])
    sections = {
        " ".join(heading.lower().split()): _up_to_next_heading(text)
        for heading, text in zip(pieces[::2], pieces[1::2], strict=True)
    }
    return TaskFileText(validated(front, FrontMatter, path), sections)


def _up_to_next_heading(text: str) -> str:
    """A heading inside a block of code is part of the section."""
    lines, is_code = [], False
    for line in text.split("\n"):
        is_code ^= line.startswith("```")
        if not is_code and _ANY_HEADING.match(line):
            break
        lines.append(line)
    return "\n".join(lines).strip()
