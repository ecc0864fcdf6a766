"""Where HumanEval comes from, and a problem as it is stored and as the policy is given it."""

import ast
import re
import warnings
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from harness_gym.envs.clawgym.tools import PYTHON
from harness_gym.envs.criteria import Draft
from harness_gym.envs.small.family import stored_as
from harness_gym.storage.downloads import Dataset
from harness_space import Briefing

FILE = "HumanEval.jsonl"
ARCHIVE_SHA256 = "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef"
_COMMIT = "6d43fb980f9fee3c892a914eda09951f772ad10d"

DATASET = Dataset(
    name="humaneval",
    credit="164 problems of HumanEval (Chen et al., 2021; MIT, Copyright (c) OpenAI)",
    urls=[f"https://raw.githubusercontent.com/openai/human-eval/{_COMMIT}/data/{FILE}.gz"],
    unpack=stored_as(FILE),
    digest="e598957d265d370c7b5fae7193f3336906d2fdb7a9bdf93b302fc89f7b767f2e",
)


_RULES = (
    "Complete the Python function. You may try code out first; there is no network.",
    "Your final message must hold the whole function, with any imports and helpers it needs, in "
    "one fenced code block. Only that block is tested.",
)


class CodingProblem(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(validation_alias="task_id", min_length=1)
    prompt: str
    entry_point: str = Field(pattern=r"^[^\W\d]\w*$")
    canonical_solution: str
    test: str

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        """A fault here would otherwise look like the policy's, and score 0."""
        for field, function in (("prompt", self.entry_point), ("test", "check")):
            source = getattr(self, field)
            try:
                with warnings.catch_warnings(action="ignore"):
                    ast.parse(source)
            except (SyntaxError, RecursionError, MemoryError) as error:
                raise ValueError(f"{field}: not valid Python by itself ({error})") from None
            if not re.search(rf"^def {function}\b", source, re.MULTILINE):
                raise ValueError(f"{field}: it does not define {function}")
        return self

    @property
    def subtype(self) -> str:
        return "function"

    @property
    def briefing(self) -> Briefing:
        return Briefing(f"Complete this function.\n\n{_fenced(self.prompt)}", (PYTHON,), _RULES)

    @property
    def solution(self) -> Draft:
        return Draft(_fenced(self.prompt + self.canonical_solution))


def _fenced(code: str) -> str:
    return "```python\n" + code.strip("\n") + "\n```"
