"""An agent with a loop of its own, whose parts are found in the requests that it sends."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

from harness_gym.envs import HarnessEnv
from harness_gym.evaluation.ablation.agent import FULL, LABEL, Agent, Part, digest
from harness_gym.rollouts import CollectionError, EpisodeRecord
from harness_space import UsageError, load_space
from harness_space.calls import Message
from harness_space.config.settings import KnownPrompt
from harness_space.in_flight.known_prompts import masked, recognised
from harness_space.in_flight.opening import opening_of, paragraphs_of

# A program takes seconds to start.
_TASKS_OPENED, _MOST_TASKS_TRIED = 3, 12
_HEADING = re.compile(r"#+ [^\n]*|\*\*[^\n*.!]{1,30}\*\*")
_SMALL_NUMBER = re.compile(r"(?<!\S)\d{1,3}(?=[.,%]?(\s|$))")
_CHANGING = "These change between episodes, and are shown as first seen: {}."
_MISSED = (
    "Some episodes had a paragraph or a tool that the first ones did not show. Those were not "
    "measured, and the leaner agent keeps them."
)


@dataclass(frozen=True)
class _Request:
    """The paragraphs before the model's first reply, and the tools by name."""

    system: tuple[str, ...]
    user: tuple[str, ...]
    tools: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, messages: Sequence[Message], tools: Sequence[dict[str, Any]]) -> "_Request":
        system, user = (paragraphs_of(opening_of(messages), role) for role in ("system", "user"))
        return cls(tuple(system), tuple(user), {tool["function"]["name"]: tool for tool in tools})


class OwnLoopAgent(Agent):
    """Its first requests need no model. `find_parts` adds what the episodes since have shown."""

    def __init__(self, first: Sequence[_Request] = (), task: str = "") -> None:
        super().__init__(load_space("agent").base)
        self._first, self._task = first, task
        self._surveyed: dict[str, list[_Request]] = {}
        self._has_surveyed = False
        self._known: list[KnownPrompt] = []
        self._prompts: dict[str, list[str]] = {}
        self._learn([[request] for request in first])

    @classmethod
    def in_env(cls, env: HarnessEnv, tasks: Sequence[str]) -> "OwnLoopAgent":
        if len(env.harnesses) == 1 and env.harnesses[0] is not env.space.base:
            raise UsageError("this agent is measured as it is, so it takes no --harness")
        untouched, first, text = cls(), [], ""
        env.space = untouched._spaces[untouched.variant()]
        for task in tasks[:_MOST_TASKS_TRIED]:
            shown, info = env.reset(seed=0, options={"task": task, "harness": LABEL})
            while info["phase"] == "side" and not env.episode.end_reason:
                shown, *_, info = env.step("A task")
            if not env.episode.error:
                first.append(_Request.of(shown["messages"], shown["tools"]))
                text = env.episode.world.briefing.task
            if len(first) == _TASKS_OPENED:
                break
        if not first:
            raise CollectionError(f"no task could be opened: {env.episode.error}")
        return cls(first, text)

    @property
    def identity(self) -> dict[str, Any]:
        first = self._first[0]
        tools = [json.dumps(tool) for tool in first.tools.values()]
        return {
            "the prompt's digest": digest(list(map(_lasting, first.system))),
            "the tools' digest": digest(sorted(map(masked, tools))),
        }

    def notice(self, record: EpisodeRecord) -> None:
        if record.harness != FULL or record.score is None:
            return
        requests: list[_Request] = []
        shown = zip(record.steps, record.prompts(), record.tools_shown(), strict=True)
        for step, messages, tools in shown:
            if step.phase != "side" and (request := _Request.of(messages, tools)) not in requests:
                requests.append(request)
        if not self._has_surveyed:
            self._surveyed |= {record.task: requests} if requests else {}
        elif _MISSED not in self.notes and any(map(self._has_news, requests)):
            self.notes.append(_MISSED)

    def find_parts(self, tasks: Sequence[str]) -> None:
        """From stored episodes alone, in the tasks' order, so that a resumed run finds the same."""
        self._has_surveyed = True
        if self._surveyed:
            self._learn([self._surveyed[task] for task in tasks if task in self._surveyed])

    def prompt_without(self, removed: Collection[Part]) -> str:
        gone = {part.text for part in removed if part.kind == "paragraph"}
        titled = [
            [f"===== {title or 'prompt 1'} ====="] * (len(self._prompts) > 1) + texts
            for title, texts in self._prompts.items()
        ]
        return "\n\n".join(text for text in chain(*titled) if text not in gone)

    def _settings_without(self, removed: Collection[Part]) -> dict[str, Any]:
        paragraphs = [part.text for part in removed if part.kind == "paragraph"]
        known = [each.model_dump() for each in self._known] if paragraphs else []
        tools = [part.name for part in removed if part.kind == "tool"]
        return {"prompt": {"withheld": paragraphs, "known": known}, "tools": {"withheld": tools}}

    def _learn(self, episodes: Sequence[Sequence[_Request]]) -> None:
        self._known, self._prompts, changing = [], {}, set()
        texts = [{text for request in each for text in request.system} for each in episodes]
        counts = Counter(chain(*texts))
        for requests, own in zip(episodes, texts, strict=True):
            # Two lasting texts in one episode are two paragraphs, whatever their places.
            lasting = {text for text in own if counts[text] >= min(2, len(episodes))}
            for request in requests:
                found = recognised(request.system, request.tools, self._known, lasting)
                pairs = list(zip(found, request.system, strict=True))
                changing |= {known for known, text in pairs if known and known != text}
                self._add([known or text for known, text in pairs], request.tools, "system")
        # What every task's first message has, and no task itself, is the agent's own wrapping.
        said = [requests[0].user for requests in episodes]
        if len(set(said)) > 1:
            shared = [text for text in said[0] if all(text in each for each in said)]
            wrapping = [text for text in shared if text not in self._task]
            self._add(wrapping, episodes[0][0].tools, "user")
        self._list_parts(episodes)
        names = [p.name for p in self.parts if p.kind == "paragraph" and p.text in changing]
        self.notes = [_CHANGING.format(", ".join(names))] if names else []

    def _add(
        self, texts: list[str], tools: Collection[str], role: Literal["system", "user"]
    ) -> None:
        prompt = KnownPrompt(paragraphs=tuple(texts), tools=tuple(sorted(tools)), role=role)
        if prompt in self._known or not texts:
            return
        seen = set(chain(*self._prompts.values()))
        if role == "user":
            title = "user message"
        elif seen.issuperset(texts):
            title = None
        else:
            # A prompt that has gained a paragraph is still the same prompt.
            same = (title for title, own in self._prompts.items() if set(own) <= set(texts))
            title = next(same, f"prompt {len(self._prompts) + 1}" if self._prompts else "")
        self._known.append(prompt)
        if title is not None:
            self._prompts[title] = texts

    def _list_parts(self, episodes: Sequence[Sequence[_Request]]) -> None:
        """A paragraph that several prompts have is one part. A lone heading is none."""
        paragraphs: dict[str, Part] = {}
        for title, texts in self._prompts.items():
            for number, text in enumerate((t for t in texts if not _HEADING.fullmatch(t)), 1):
                name = f"{title} paragraph {number}".strip()
                paragraphs.setdefault(text, Part.paragraph(name, text, digest(text)[:4]))
        tools: dict[str, Part] = {}
        for request in chain(*episodes):
            tools |= {n: Part.tool(tool) for n, tool in request.tools.items() if n not in tools}
        self.parts = [*paragraphs.values(), *tools.values()]

    def _has_news(self, request: _Request) -> bool:
        known = [prompt for prompt in self._known if prompt.role == "system"]
        tools = {part.name for part in self.parts if part.kind == "tool"}
        return bool(request.tools.keys() - tools) or None in recognised(
            request.system, request.tools, known
        )


def _lasting(text: str) -> str:
    """Without its dates and paths. A limit such as "30 days" stays, so that an edit shows."""
    rest = _SMALL_NUMBER.sub("", text)
    return text if masked(rest) == rest else masked(text)
