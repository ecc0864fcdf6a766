"""The skill bank, in the JSON layout of EvoHarness-RL. Keys that it does not know are kept."""

import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from harness_gym.envs.bpe.evidence import Attempt

GENERAL = "general"
MOST_ENTRIES = 80
MOST_NOTES = 50
_NUMBERED = re.compile(r"(.*)_([0-9]{1,18})")

Count = Annotated[int, Field(ge=0, lt=2**63)]


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class _Entry(_Open):
    ID: ClassVar[str]
    TEXTS: ClassVar[tuple[str, ...]]

    @property
    def id(self) -> str:
        return str(getattr(self, self.ID))

    @property
    def heading(self) -> str:
        return str(getattr(self, self.TEXTS[0]))


class Skill(_Entry):
    ID = "skill_id"
    TEXTS = ("title", "principle", "when_to_apply")

    skill_id: str = ""
    title: str
    principle: str = ""
    when_to_apply: str = ""
    usage_count: Count = 0


class Mistake(_Entry):
    ID = "mistake_id"
    TEXTS = ("description", "why_it_happens", "how_to_avoid")

    mistake_id: str = ""
    description: str
    why_it_happens: str = ""
    how_to_avoid: str = ""
    usage_count: Count = 0


Entry = Skill | Mistake


def texts_of(entry: Entry) -> list[str]:
    return [getattr(entry, name) for name in entry.TEXTS]


class Round(BaseModel):
    """One consolidation: the episodes that it learnt from, and what it did to the bank.

    `update` is the count at which they were played. `success` is a mean and, with several tasks,
    its interval. `calls` are attempts for each episode.
    """

    number: Count
    update: Count
    episodes: Count
    success: tuple[FiniteFloat, FiniteFloat | None, FiniteFloat | None] | None = None
    calls: dict[str, FiniteFloat] = {}
    sizes: dict[str, Count] = {}
    outcomes: dict[str, Count] = {}
    changes: list[str] = []


class Ledger(BaseModel):
    """Our addition to the layout. It shares the bank's file, so that one rename commits both.

    `pending` awaits a consolidating model that answers. `seen` names the episodes that
    `update_bank` has counted, and `last_ids` keeps a deleted entry's id from being used again.
    """

    version: Literal[1] = 1
    history: list[Round] = []
    pending: list[Attempt] = []
    seen: list[str] = []
    last_ids: dict[str, Count] = {}


class Meta(_Open):
    updates: Count = 0
    harness_gym: Ledger = Field(default_factory=Ledger)


class SkillBank(_Open):
    """What earlier episodes taught. `SkillBank()` is empty."""

    general_skills: list[Skill] = []
    task_specific_skills: dict[str, list[Skill]] = {}
    common_mistakes: list[Mistake] = []
    search_priorities: dict[str, list[str]] = {}
    notes: list[str] = []
    meta: Meta = Field(default_factory=Meta)

    @model_validator(mode="after")
    def _give_each_entry_one_id(self) -> Self:
        known = set()
        for entry in self.entries():
            if entry.id in known:
                raise ValueError(f"two entries have the id {entry.id!r}; give each its own")
            known |= {entry.id} - {""}
            if numbered := _NUMBERED.fullmatch(entry.id):
                last = self.ledger.last_ids
                last[numbered[1]] = max(last.get(numbered[1], 0), int(numbered[2]))
        for category, skills in self.shelves():
            for skill in skills:
                skill.skill_id = skill.skill_id or self.new_skill_id(category)
        for mistake in self.common_mistakes:
            mistake.mistake_id = mistake.mistake_id or self.new_id("err")
        return self

    @property
    def ledger(self) -> Ledger:
        return self.meta.harness_gym

    @property
    def settings(self) -> dict[str, Any]:
        """What tells this bank from another in a run's records."""
        content = self.model_dump_json(exclude={"meta"}).encode()
        return {"updates": self.meta.updates, "digest": blake2b(content, digest_size=8).hexdigest()}

    def shelves(self) -> list[tuple[str, list[Skill]]]:
        return [(GENERAL, self.general_skills), *self.task_specific_skills.items()]

    def skills(self) -> Iterator[Skill]:
        return (skill for _, skills in self.shelves() for skill in skills)

    def entries(self) -> list[Entry]:
        return [*self.skills(), *self.common_mistakes]

    def sizes(self) -> dict[str, int]:
        return {
            "general_skills": len(self.general_skills),
            "task_specific_skills": sum(map(len, self.task_specific_skills.values())),
            "common_mistakes": len(self.common_mistakes),
            "search_priorities": len(self.search_priorities),
            "notes": len(self.notes),
        }

    def new_skill_id(self, category: str) -> str:
        return self.new_id("gen" if category == GENERAL else category)

    def new_id(self, prefix: str) -> str:
        last = self.ledger.last_ids
        last[prefix] = last.get(prefix, 0) + 1
        return f"{prefix}_{last[prefix]:03}"

    def for_play(self) -> "SkillBank":
        """A copy without the ledger, small enough to send with every batch."""
        return self.model_copy(update={"meta": Meta(updates=self.meta.updates)}).model_copy(
            deep=True
        )
