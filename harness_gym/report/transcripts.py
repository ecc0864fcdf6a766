"""An episode as a list of things said, and a compact store of those for the page."""

import json
import re
import zlib
from base64 import b64encode
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any

from harness_gym.rollouts import EpisodeRecord, StepRecord
from harness_space.calls import Message
from harness_space.parsing.reply import text_of
from harness_space.text import clip

PAGE_BYTES = 48 * 2**20
"""Past this much compressed text, long messages are shortened so that the page stays quick."""
REMEMBERED = "remembered"
"""The label with the names from training that an episode used, each a `tool` or an `argument`."""
_MESSAGE_CHARS = (20_000, 4_000, 1_000, 300, 100)
_canonical = json.JSONEncoder(sort_keys=True, default=str).encode
_WORD = re.compile(r"[\w-]+")
_GAP = re.compile(r"\n\[\.\.\. (\d{1,12}) characters omitted \.\.\.\]\n")


@dataclass(slots=True)
class Entry:
    """`role` is a chat role, or `reasoning`, `call` or `notice`. `tags` say what is notable.

    `actions` stand for the calls that it made, and are equal for one call under any harness.
    `aside` names its conversation, if that is a side call or not the first, as a sub-agent's is.
    """

    role: str
    text: str
    name: str = ""
    tags: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    aside: str = ""


def entries_of(record: EpisodeRecord) -> list[Entry]:
    """Each message once, in the order in which the policy first saw or wrote it."""
    entries: list[Entry] = []
    seen: list[Message] = []
    by_segment: dict[int, list[Message]] = {}
    asides: dict[int, str] = {}
    aside, conversations = "", 0
    for at, (step, prompt) in enumerate(zip(record.steps, record.prompts(), strict=True)):
        old, added, start = seen[step.kept :], step.added, len(entries)
        if by_segment.get(step.segment, seen) is not seen:
            old, added = list(by_segment[step.segment]), prompt
            entries.append(Entry("notice", "An earlier conversation goes on."))
        elif not any(message in seen for message in prompt) or _is_a_branch(record.steps, at):
            old, added = [], prompt
            entries += [Entry("notice", "Another conversation begins.")] * bool(seen)
            conversations += step.phase != "side"
            number = f"conversation {conversations}" * (conversations > 1)
            asides[step.segment] = "side call" if step.phase == "side" else number
        elif len(old) > 1:
            notice = f"The context was rewritten. {len(prompt)} messages are now in view."
            entries.append(Entry("notice", notice))
        for message in added:
            if message in old:
                old.remove(message)
            else:
                entries += _said(message)
        if step.tools is not None:
            entries.append(tool_list(replace(record, tools=step.tools)))
        entries += _replied(step)
        aside = asides.setdefault(step.segment, aside)
        for entry in entries[start:]:
            entry.aside = aside
        seen = by_segment[step.segment] = [*prompt, step.reply]
    for call in record.steps[-1].calls if record.steps else ():
        entries.append(Entry("tool", call.output, tags=["not seen by the policy"]))
    return entries


def _is_a_branch(steps: list[StepRecord], at: int) -> bool:
    """Whether a new segment is no rewriting of the last, though it may share a prompt with it.

    Only an agent with a loop of its own has side calls, or returns to a segment.
    """
    step, last = steps[at], steps[at - 1]
    if step.segment == last.segment:
        return False
    segments = [each.segment for each in steps]
    if segments == sorted(segments) and "side" not in (step.phase, last.phase):
        return False
    return step.phase == "side" or last.segment in segments[at:] or not last.reply.get("tool_calls")


def _said(message: Message) -> list[Entry]:
    entries = []
    if reasoning := message.get("reasoning_content") or message.get("reasoning"):
        entries.append(Entry("reasoning", _as_text(reasoning)))
    calls, text = message.get("tool_calls"), content_of(message)
    calls = calls if isinstance(calls, list) else []
    if text or not calls:
        entries.append(Entry(str(message.get("role")), text))
    for call in calls:
        function = object_at(call, "function") or {"arguments": call}
        entries.append(
            Entry("call", _as_text(function.get("arguments")), str(function.get("name")))
        )
    return entries


def _replied(step: StepRecord) -> list[Entry]:
    entries = _said(step.reply)
    calls = [entry for entry in entries if entry.role == "call"]
    first = next(entry for entry in entries if entry.role != "reasoning")
    first.tags.extend([step.phase] * (step.phase != "act"))
    first.tags.extend(["reminded"] * step.reminded + ["workflow violation"] * step.violation)
    first.tags.extend(["cut off"] * step.cut_off)
    for index, log in enumerate(step.calls):
        # A call written inside the text has no entry of its own.
        entry = calls[index] if index < len(calls) else first
        if log.tool and log.tool != entry.name:
            entry.tags.append(f"= {log.tool}")
        if log.status != "ok":
            entry.tags.append(log.status.replace("_", " "))
        if log.status != "not_run":
            entry.actions.append(_action(log.tool or entry.name, [log.arguments, log.status]))
    if not step.calls:
        # A black box runs its own calls, so only its words for them are known.
        for entry in calls:
            entry.actions.append(_action(entry.name, entry.text))
    return entries


def _action(tool: str, details: Any) -> str:
    """A digest of the tool, a space, and a digest of the rest."""
    return " ".join(f"{zlib.crc32(_canonical(each).encode()):x}" for each in (tool, details))


def content_of(message: Message) -> str:
    """Records may come from any loop, and one odd message must not cost a run its report."""
    content = message.get("content")
    is_in_parts = isinstance(content, list) and all(isinstance(part, dict) for part in content)
    return text_of(message) if content is None or is_in_parts else _as_text(content)


def object_at(data: object, key: str) -> dict[str, Any]:
    found = data.get(key) if isinstance(data, dict) else None
    return found if isinstance(found, dict) else {}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def tool_list(record: EpisodeRecord) -> Entry:
    lines = []
    for tool in record.tools:
        function = object_at(tool, "function") or tool
        arguments = ", ".join(object_at(function.get("parameters"), "properties"))
        lines.append(f"{function.get('name')}({arguments}): {function.get('description', '')}")
    return Entry("tools", "\n\n".join(lines), f"{len(lines)} offered")


class TranscriptStore:
    """Compressed parts that the page opens only on a click. Equal parts are stored once."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._numbers: dict[bytes, int] = {}
        self._size = 0
        self._tier = 0

    @property
    def message_chars(self) -> int:
        return _MESSAGE_CHARS[self._tier]

    def add(self, record: EpisodeRecord) -> list[int]:
        """The numbers of the parts that make up the transcript, in order."""
        entries = entries_of(record)
        # Only here, since a judge reads the same entries and must not be told.
        names = object_at(record.labels, REMEMBERED)
        for entry in entries if names else ():
            if entry.actions and names.keys() & _WORD.findall(f"{entry.name} {entry.text}"):
                entry.tags.append("name from training")
        # The tools, the system prompt and the task recur in many episodes.
        shared = [tool_list(record)] * bool(record.tools) + entries[:2]
        parts = [*([entry] for entry in shared), entries[2:]]
        numbers = [self._number(part) for part in parts if part]
        while self._size > PAGE_BYTES and self._tier + 1 < len(_MESSAGE_CHARS):
            self._shorten()
        return numbers

    def encoded(self) -> list[str]:
        return [b64encode(part).decode() for part in self._parts]

    def _number(self, entries: list[Entry]) -> int:
        text = self._json(entries)
        key = blake2b(text, digest_size=16).digest()
        if key not in self._numbers:
            self._numbers[key] = len(self._parts)
            self._parts.append(zlib.compress(text))
            self._size += len(self._parts[-1])
        return self._numbers[key]

    def _json(self, entries: list[Entry]) -> bytes:
        limit = self.message_chars
        lists = [
            [e.role, _clipped(e.text, limit), clip(e.name, limit), e.tags, e.actions, e.aside]
            for e in entries
        ]
        return json.dumps(lists, separators=(",", ":")).encode()

    def _shorten(self) -> None:
        self._tier += 1
        for number, part in enumerate(self._parts):
            entries = [Entry(*fields) for fields in json.loads(zlib.decompress(part))]
            if any(len(e.text) + len(e.name) > self.message_chars for e in entries):
                self._parts[number] = zlib.compress(self._json(entries))
        self._size = sum(map(len, self._parts))


def _clipped(text: str, limit: int) -> str:
    """A text that was clipped before still says how much is missing in all."""
    middle = len(text) // 2
    if len(text) > limit and (gap := _GAP.search(text, max(0, middle - 50), middle + 50)):
        return clip(text[: gap.start()] + text[gap.end() :], limit, int(gap[1]))
    return clip(text, limit)
