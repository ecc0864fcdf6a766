"""The edits that a consolidation makes. Whatever a model sends, the bank keeps its limits."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from harness_gym.envs.bpe.bank import GENERAL, MOST_ENTRIES, Entry, Mistake, Skill, SkillBank
from harness_gym.envs.bpe.wording import one_line

VETO_USAGE = 3
MOST_PRIORITIES = 1000
_LONGEST_NAME = 100

Op = Mapping[str, Any]


class Editor:
    """Changes `bank` in place. `outcomes` counts each operation once, and `changes` lists them."""

    def __init__(self, bank: SkillBank) -> None:
        self.outcomes: Counter[str] = Counter()
        self.changes: list[str] = []
        self._bank = bank

    def apply(self, op: object, task_type: str) -> None:
        outcome = self._outcome(op, task_type) if isinstance(op, dict) else "rejected"
        self.outcomes[outcome] += 1

    def add_priorities(self, pairs: Iterable[tuple[str, str]]) -> None:
        known = self._bank.search_priorities
        for pair in pairs:
            key, place = (one_line(text, _LONGEST_NAME) for text in pair)
            key = key if key in known else key.lower()
            places = known.get(key, [])
            has_room = len(places) < MOST_ENTRIES and (key in known or len(known) < MOST_PRIORITIES)
            if key and place and has_room and place.lower() not in map(str.lower, places):
                known[key] = [*places, place]
                self.outcomes["places_added"] += 1
                self.changes.append(f"added the place {place} for {key}")

    def _outcome(self, op: Op, task_type: str) -> str:
        match _text(op, "op").lower():
            case "add":
                return self._add_skill(op, task_type)
            case "add_mistake":
                return self._add(op, Mistake, self._bank.common_mistakes, "")
            case "update":
                return self._update(op, self._skill(op.get("skill_id")))
            case "update_mistake":
                return self._update(op, self._mistake(op.get("mistake_id")))
            case "delete":
                return self._delete(op, self._skill(op.get("skill_id")))
            case "delete_mistake":
                return self._delete(op, self._mistake(op.get("mistake_id")))
            case "merge":
                return self._merge(self._skill(op.get("into_id")), op.get("from_ids"))
        return "rejected"

    def _add_skill(self, op: Op, task_type: str) -> str:
        category = op.get("category") or GENERAL
        if category == GENERAL:
            return self._add(op, Skill, self._bank.general_skills, GENERAL)
        if category != task_type:
            return "rejected"
        shelf = self._bank.task_specific_skills.get(task_type, [])
        outcome = self._add(op, Skill, shelf, task_type)
        if shelf:
            self._bank.task_specific_skills[task_type] = shelf
        return outcome

    def _add(self, op: Op, kind: type[Entry], shelf: list[Any], category: str) -> str:
        entry = kind.model_validate({name: _text(op, name) for name in kind.TEXTS})
        if not (key := _letters(entry.heading)):
            return "rejected"
        if any(_letters(e.heading) == key for e in self._bank.entries() if isinstance(e, kind)):
            return "duplicate"
        if len(shelf) >= MOST_ENTRIES:
            return "full"
        if isinstance(entry, Skill):
            entry.skill_id = self._bank.new_skill_id(category)
        else:
            entry.mistake_id = self._bank.new_id("err")
        shelf.append(entry)
        return self._did("added", entry)

    def _update(self, op: Op, entry: Entry | None) -> str:
        if entry is None:
            return "rejected"
        given = {name: _text(op, name) for name in entry.TEXTS}
        new = {name: text for name, text in given.items() if text and text != getattr(entry, name)}
        for name, text in new.items():
            setattr(entry, name, text)
        return self._did("updated", entry, ", ".join(new)) if new else "unchanged"

    def _delete(self, op: Op, entry: Entry | None) -> str:
        if entry is None:
            return "rejected"
        if entry.usage_count >= VETO_USAGE:
            return self._did("vetoed", entry, f"not deleted: used {entry.usage_count} times")
        self._remove(entry)
        return self._did("deleted", entry, _text(op, "reason"))

    def _merge(self, survivor: Skill | None, ids: object) -> str:
        if survivor is None or not isinstance(ids, list):
            return "rejected"
        merged = []
        for source in map(self._skill, ids):
            if source is not None and source is not survivor:
                add_usage(survivor, source.usage_count)
                self._remove(source)
                merged.append(source.id)
        return (
            self._did("merged", survivor, f"took in {', '.join(merged)}") if merged else "rejected"
        )

    def _skill(self, wanted: object) -> Skill | None:
        return next((skill for skill in self._bank.skills() if skill.id == wanted), None)

    def _mistake(self, wanted: object) -> Mistake | None:
        return next((each for each in self._bank.common_mistakes if each.id == wanted), None)

    def _remove(self, entry: Entry) -> None:
        shelves: list[list[Any]] = [skills for _, skills in self._bank.shelves()]
        for shelf in (*shelves, self._bank.common_mistakes):
            shelf[:] = [each for each in shelf if each is not entry]

    def _did(self, outcome: str, entry: Entry, remark: str = "") -> str:
        line = f"{outcome} {entry.id}: {one_line(entry.heading, _LONGEST_NAME)}"
        self.changes.append(f"{line} ({remark})" if remark else line)
        return outcome


def add_usage(entry: Entry, count: int) -> None:
    entry.usage_count = min(entry.usage_count + count, 2**63 - 1)


def _text(op: Op, name: str) -> str:
    value = op.get(name)
    return one_line(value) if isinstance(value, str) else ""


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
