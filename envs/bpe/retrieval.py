"""Experience: lexical retrieval from a bank, which it never changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from harness_gym.envs.bpe.bank import Mistake, Skill, SkillBank, texts_of
from harness_gym.envs.bpe.wording import keywords, one_line

_INTENTS = {
    "search": ("where", "find", "location", "search"),
    "procedure": ("how", "procedure", "steps", "do", "task"),
    "tips": ("tip", "mistake", "avoid", "error", "wrong"),
}
_PLACES_SHOWN = 4
_LATEST_NOTES = 5

Ranked = TypeVar("Ranked", Skill, Mistake)


@dataclass(frozen=True)
class Recalled:
    general: list[Skill]
    specific: list[Skill]
    mistakes: list[Mistake]
    priorities: dict[str, list[str]]
    notes: list[str]

    def ids(self) -> list[str]:
        return [entry.id for part in (self.general, self.specific, self.mistakes) for entry in part]

    def hints(self) -> str:
        lines = [f"{key}: {', '.join(places)}" for key, places in self.priorities.items()]
        return _section("Where to look first", lines)

    def render(self) -> str:
        mistakes = [_joined(m.description, " Instead: ", m.how_to_avoid) for m in self.mistakes]
        sections = (
            _section("General skills", list(map(_skill_line, self.general))),
            _section("Skills for this type of task", list(map(_skill_line, self.specific))),
            _section("Mistakes to avoid", mistakes),
            self.hints(),
            _section("Notes from earlier tasks", self.notes),
        )
        return "\n".join(filter(None, sections)) or "Earlier tasks left nothing about this."


def retrieve(
    bank: SkillBank, task_type: str, query: str, top_k: int, everything: bool = False
) -> Recalled:
    words = keywords(query)
    wanted = set(_INTENTS) if everything else _intents(query.lower(), words)
    topic = words | set(task_type.split("_"))
    advice = top_k if wanted & {"procedure", "tips"} else 0
    specific = top_k if "procedure" in wanted else 0
    notes = [note for note in bank.notes if _matches(words, note)][:top_k]
    return Recalled(
        _best(bank.general_skills, topic, advice),
        _best(bank.task_specific_skills.get(task_type, []), topic, specific),
        _best(bank.common_mistakes, topic, advice),
        _priorities(bank, words, top_k) if "search" in wanted else {},
        notes if words else bank.notes[-_LATEST_NOTES:],
    )


def _intents(query: str, words: set[str]) -> set[str]:
    found = {name for name, cues in _INTENTS.items() if any(cue in query for cue in cues)}
    return found or {"search" if words else "procedure"}


def _matches(words: set[str], text: str) -> int:
    text = text.lower()
    return sum(word in text for word in words)


def _best(entries: Sequence[Ranked], topic: set[str], count: int) -> list[Ranked]:
    if not count:
        return []
    return sorted(entries, key=lambda entry: -_matches(topic, " ".join(texts_of(entry))))[:count]


def _priorities(bank: SkillBank, words: set[str], count: int) -> dict[str, list[str]]:
    known = bank.search_priorities
    keys = [key for key, places in known.items() if _matches(words, " ".join([key, *places]))]
    # Otherwise "pot" could return the potato and all that lies on a teapot, but not the pot.
    keys.sort(key=lambda key: key.lower() not in words)
    return {key: known[key][:_PLACES_SHOWN] for key in keys[:count]}


def _skill_line(skill: Skill) -> str:
    return _joined(_joined(skill.title, ": ", skill.principle), " When: ", skill.when_to_apply)


def _joined(first: str, link: str, second: str) -> str:
    return f"{first}{link}{second}" if second else first


def _section(title: str, lines: Sequence[str]) -> str:
    return "\n".join([f"{title}:", *(f"- {one_line(line, 2000)}" for line in lines)]) * bool(lines)
