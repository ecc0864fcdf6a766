"""Where the HotpotQA sample comes from, and a question as it is stored and as it is asked."""

from functools import cached_property
from typing import Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from harness_gym.envs.criteria import Draft
from harness_gym.envs.small.family import stored_as
from harness_gym.envs.small.world import text_argument
from harness_gym.storage.downloads import Dataset
from harness_space import Briefing, ToolCall, ToolSpec

FILE = "hotpotqa_100.json"
_COMMIT = "25706dfbffb9c4d9f121aa1ff9604b5d1a666d5a"

DATASET = Dataset(
    name="hotpotqa",
    credit="100 questions of HotpotQA (Yang et al., 2018; text from Wikipedia; CC BY-SA 4.0)",
    urls=[f"https://raw.githubusercontent.com/hexuan21/lite_raptor/{_COMMIT}/data/{FILE}"],
    unpack=stored_as(FILE),
    digest="9b162a980f0a743e2324b31194dbb3cbc01d53215ba882ced8c545f7cf5db3c8",
)


SEARCH = ToolSpec(
    "search_passages",
    "Show best matching passages for some words, three at most, in full.",
    {"query": text_argument("The words to look for.")},
)
READ = ToolSpec(
    "read_passage",
    "Show one passage in full.",
    {"title": text_argument("The passage's heading, as listed with the question.")},
)
_RULES = (
    "Answer the question from the passages. Some of them are beside the point.",
    "End with a line of the form `Answer: ...` that holds only yes, no, or the shortest phrase "
    "from the passages that answers the question.",
)


class Question(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(validation_alias=AliasChoices("_id", "id"), min_length=1)
    question: str
    answer: str = Field(pattern=r"\S")
    subtype: Literal["bridge", "comparison"] = Field(validation_alias="type")
    context: list[tuple[str, list[str]]]
    supporting_facts: list[tuple[str, int]]

    @cached_property
    def passages(self) -> dict[str, str]:
        """Each passage as it is shown, by title."""
        return {
            title: f"{title}: {' '.join(sentence.strip() for sentence in sentences)}"
            for title, sentences in self.context
        }

    @property
    def briefing(self) -> Briefing:
        titles = "".join(f"\n- {title}" for title, _ in self.context)
        return Briefing(f"{self.question}\n\nPassages:{titles}", (SEARCH, READ), _RULES)

    @property
    def solution(self) -> Draft:
        titles = dict.fromkeys(title for title, _ in self.supporting_facts)
        calls = tuple(ToolCall(READ.name, {"title": title}) for title in titles)
        return Draft(f"Answer: {self.answer}", calls)
