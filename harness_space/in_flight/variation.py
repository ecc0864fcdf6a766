"""One episode of an agent under one harness.

agent's request -> prompt's frame, tools' names, results' wrappers -> model
agent <- calls in the agent's own names <- model's reply
"""

import json
import marshal
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import Any

from harness_space.calls import Message
from harness_space.draws import variants
from harness_space.errors import UsageError
from harness_space.in_flight.opening import (
    SYSTEM_ROLES,
    framed,
    opening_of,
    other_parts,
    with_text,
    without_withheld,
)
from harness_space.in_flight.tools import Tools, Toolset
from harness_space.observation import Observer
from harness_space.parsing.call_blocks import Request, read_request
from harness_space.parsing.reply import text_of
from harness_space.prompts import has_base_prompt
from harness_space.space import Harness, Space
from harness_space.steps import CallLog
from harness_space.world import DialogueWorld

Body = dict[str, Any]

_THE_AGENTS_OWN = (
    ("context", ""),
    ("workflow", ""),
    ("protocol", ""),
    ("tools", "facades"),
    ("observation", "spill"),
)


@dataclass(slots=True)
class Turn:
    """`message` is for the agent. It is None if we have answered every call, and the model is to
    be shown the same request again. `calls` has a log for each of the model's calls."""

    message: Message | None
    calls: list[CallLog]


@dataclass(slots=True)
class _Reply:
    """A message as the model wrote it, with our `answers` to the calls that the agent never saw.

    `earlier` are its replies to the same request, of which the agent saw nothing.
    """

    message: Message
    answers: dict[str, CallLog] = field(default_factory=dict)
    earlier: list["_Reply"] = field(default_factory=list)


class Variation:
    """Rewrites an agent's requests, in chat form, and turns the model's replies back.

    A message keeps its first rewriting, so that each prompt extends the one before.
    """

    def __init__(
        self, harness: Harness, seed: int, fresh_names: bool = False, max_turns: int = 50
    ) -> None:
        self._harness, self._max_turns = harness, max_turns
        self._changes_nothing = _changes_nothing(harness)
        self._tools = Tools(harness, str(seed) if fresh_names else "")
        self._observer = Observer(harness.settings.observation, seed, DialogueWorld().save_note)
        self._openings: dict[tuple[bytes, ...], list[Message]] = {}
        self._old_texts: list[str] = []
        self._texts: dict[str, str] = {}
        self._results: dict[tuple[str, str, str], str] = {}
        self._replies: dict[Hashable, _Reply] = {}
        self._unanswered: list[tuple[list[Message], _Reply]] = []

    def request(self, body: Body) -> Body:
        """What the model is to see. It shares data with `body`, so change neither."""
        if self._changes_nothing:
            return body
        toolset = self._toolset(body)
        shown = body | {"messages": self._messages(body, toolset)}
        if body.get("tools"):
            shown["tools"] = toolset.schemas
            if not toolset.schemas:
                shown.pop("tool_choice", None)
                shown.pop("parallel_tool_calls", None)
        if isinstance(choice := shown.get("tool_choice"), dict) and "function" in choice:
            name, _ = self._tools.encode(toolset, choice["function"].get("name"), {})
            shown["tool_choice"] = choice | {"function": {"name": name}}
            if name in self._harness.settings.tools.withheld:
                del shown["tool_choice"]
        return shown

    def reply(self, body: Body, message: Message) -> Turn:
        """`message` answers `request(body)`, and is as `read_reply` leaves it."""
        toolset, history = self._toolset(body), body["messages"]
        own, logs, passed = _Reply(message), [], []
        for call in message.get("tool_calls") or ():
            request = _request(call)
            logs.append(log := self._tools.decode(toolset, request))
            if log.output or log.status == "distractor":
                own.answers[call["id"]] = log
            else:
                passed.append(_written(call, request, log.tool or request.name, log.arguments))
        if self._changes_nothing:
            return Turn(message, logs)
        if own.answers and not passed:
            self._unanswered.append((list(history), own))
            return Turn(None, logs)
        own.earlier = [reply for asked, reply in self._unanswered if asked == history]
        self._unanswered = [each for each in self._unanswered if each[0] != history]
        for_agent = message | {"tool_calls": passed} if passed else message
        content = _content(for_agent)
        self._replies[_place(history, len(history)), content] = own
        if passed:
            self._replies.setdefault(content, own)
        return Turn(for_agent, logs)

    def encode(
        self, body: Body, tool: str, arguments: Mapping[str, Any]
    ) -> tuple[str, dict[str, Any]]:
        """The name and arguments under which the model makes a call of the agent's."""
        return self._tools.encode(self._toolset(body), tool, arguments)

    def _toolset(self, body: Body) -> Toolset:
        system = (m for m in opening_of(body["messages"]) if m["role"] in SYSTEM_ROLES)
        prompt = "\n\n".join(map(text_of, system))
        return self._tools.toolset(body.get("tools") or [], prompt, self._old_texts)

    def _messages(self, body: Body, toolset: Toolset) -> list[Message]:
        history, mentions = body["messages"], toolset.interface.mentions
        opening, at = self._opening(body, toolset)
        shown = list(opening)
        while at < len(history):
            message, end = history[at], at + 1
            if message["role"] == "assistant":
                while end < len(history) and history[end]["role"] == "tool":
                    end += 1
                own = self._own_reply(history, at, toolset)
                for earlier in own.earlier:
                    self._add_turn(shown, earlier.message, earlier.answers, (), toolset)
                if own.message.get("tool_calls"):
                    message = message | {"tool_calls": own.message["tool_calls"]}
                self._add_turn(shown, message, own.answers, history[at + 1 : end], toolset)
            else:
                follow = mentions.in_task if message["role"] == "user" else mentions.in_instructions
                if (text := text_of(message)) not in self._texts:
                    self._texts[text] = follow(text)
                    self._old_texts.append(text)
                shown.append(with_text(message, self._texts[text]))
            at = end
        for asked, reply in self._unanswered:
            if asked == history:
                self._add_turn(shown, reply.message, reply.answers, (), toolset)
        return shown

    def _opening(self, body: Body, toolset: Toolset) -> tuple[list[Message], int]:
        """As shown, and how many messages it stands for. One that has grown keeps its old end."""
        opening = opening_of(body["messages"])
        key = tuple(marshal.dumps((m["role"], text_of(m), other_parts(m)), 2) for m in opening)
        for size in range(1, len(key) + 1):
            if key[:size] in self._openings:
                return self._openings[key[:size]], size
        names = [tool["function"]["name"] for tool in body.get("tools") or ()]
        left = without_withheld(opening, names, self._harness.settings.prompt)
        self._openings[key] = framed(left, self._harness, toolset.interface, self._max_turns)
        self._old_texts += map(text_of, left)
        return self._openings[key], len(key)

    def _own_reply(self, history: Sequence[Message], at: int, toolset: Toolset) -> _Reply:
        """A message that the agent wrote or changed gets the names that the model knows."""
        message, content = history[at], _content(history[at])
        known = self._replies.get((_place(history, at), content)) or self._replies.get(content)
        if known is None:
            calls = []
            for call in message.get("tool_calls") or ():
                request = _request(call)
                encoded = self._tools.encode(toolset, request.name, request.arguments)
                calls.append(_written(call, request, *encoded))
            known = self._replies[content] = _Reply({"tool_calls": calls})
        return known

    def _add_turn(
        self,
        shown: list[Message],
        message: Message,
        answers: Mapping[str, CallLog],
        results: Sequence[Message],
        toolset: Toolset,
    ) -> None:
        shown.append(message)
        names = {call["id"]: call["function"]["name"] for call in message.get("tool_calls") or ()}
        if answers:
            ours = [
                {"role": "tool", "tool_call_id": id_, "content": log.output}
                for id_, log in answers.items()
            ]
            # Many chat templates show no ids, so only its place ties a result to its call.
            places = {id_: place for place, id_ in enumerate(names)}
            results = sorted([*results, *ours], key=lambda m: places.get(m["tool_call_id"], 0))
        for result in results:
            id_, output = result.get("tool_call_id", ""), text_of(result)
            key = (id_, name := names.get(id_, "unknown"), output)
            if key not in self._results:
                log = answers.get(id_)
                self._results[key] = self._observer.wrap(
                    output,
                    "unknown" if log and log.status == "unknown_tool" else name,
                    log.exit_code if log else 0,
                    1 + sum(each["role"] == "tool" for each in shown),
                ) + ("" if log else toolset.interface.mentions.note_on(output))
            result = with_text(result, self._results[key])
            shown.append(result | {"name": name} if "name" in result and id_ in names else result)


@lru_cache(maxsize=64)
def require_in_flight(space: Space) -> None:
    """Raises `UsageError` if a realization needs a say in the agent's own loop."""
    layers = {r.label: r.settings for c in space.components for r in c.realizations}
    for label, layer in {"defaults": space.defaults, **layers}.items():
        for settings, (section, key) in product(variants(layer), _THE_AGENTS_OWN):
            if (own := settings.get(section)) and (not key or own.get(key)):
                raise UsageError(
                    f"{label} of the space {space.name!r} sets {key or section}, which an agent "
                    "with a loop of its own decides for itself. Use the space agent, "
                    "agent-randomized or agent-unseen, or a file that extends one of them"
                )


def _changes_nothing(harness: Harness) -> bool:
    settings, prompt = harness.settings, harness.settings.prompt
    return (
        has_base_prompt(harness)
        and not (prompt.sections or prompt.withheld)
        and prompt.task == "{{ task }}"
        and settings.tools == type(settings.tools)()
        and settings.observation == type(settings.observation)()
    )


def _request(call: Message) -> Request:
    return read_request(call["function"].get("name"), call["function"].get("arguments"))


def _written(call: Message, request: Request, name: str, arguments: Mapping[str, Any]) -> Message:
    """`call` under other names. If its arguments keep theirs, they stay exactly as written."""
    function = call["function"] | {"name": name}
    if arguments and list(arguments) != list(request.arguments):
        function["arguments"] = json.dumps(arguments, ensure_ascii=False)
    return call | {"function": function}


def _content(message: Message) -> Hashable:
    """What an assistant's message is known by, however an agent serialises it."""
    known = tuple((call["id"], _meaning(call)) for call in message.get("tool_calls") or ())
    return known or text_of(message).strip()


def _meaning(call: Message) -> Hashable:
    name, arguments = call["function"].get("name"), call["function"].get("arguments")
    # Every request repeats all the earlier calls.
    is_small = isinstance(name, str) and isinstance(arguments, str) and len(arguments) < 1000
    return (_canonical if is_small else _canonical.__wrapped__)(name, arguments)


@lru_cache(maxsize=8192)
def _canonical(name: Any, arguments: Any) -> Hashable:
    request = read_request(name, arguments)
    return request.name, json.dumps(request.arguments, sort_keys=True)


def _place(history: Sequence[Message], at: int) -> Hashable:
    """Tells equal messages apart, since neither a text nor a model's ids need be unique."""
    return at, text_of(history[at - 1]) if at else ""
